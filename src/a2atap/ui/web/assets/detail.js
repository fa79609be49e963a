// The pane that shows one agent, delegation, call or event.
const LONGEST_COLOURED = 40000;

function addJson(pre, text) {
  let done = 0;
  for (const match of text.length > LONGEST_COLOURED ? [] : text.matchAll(/("(?:[^"\\]|\\.)*")(:?)/g)) {
    pre.append(text.slice(done, match.index));
    add(pre, 'span', { class: match[2] ? 'key' : 'string' }, match[1]);
    done = match.index + match[1].length;
  }
  pre.append(text.slice(done));
}

function addLink(parent, id, prefix = '') {
  const { heading, failed } = data.details[id];
  add(parent, 'button', { class: failed ? 'link failed' : 'link', 'data-detail': id }, prefix + heading);
}

function drawDetail(id) {
  const { heading, facts, sections, calls, callCount, within } = data.details[id];
  const holder = byId('detail');
  byId('heading').textContent = byId('heading').title = heading;
  holder.replaceChildren();
  holder.parentElement.scrollTop = 0;
  if (within) addLink(holder, within, 'Part of ');
  const list = add(holder, 'dl');
  for (const [label, value] of facts) {
    add(list, 'dt', {}, label);
    add(list, 'dd', label === 'failure' ? { class: 'failed' } : {}, value);
  }
  for (const { title, text, json, open } of sections) {
    const details = add(holder, 'details', open ? { open } : {});
    add(details, 'summary', {}, title);
    if (json) addJson(add(details, 'pre', { class: 'json' }), text);
    else add(details, 'pre', { dir: 'auto' }, text);
  }
  if (callCount) add(holder, 'h3', {}, calls.length < callCount ? `The first and last of ${callCount} calls` : 'Calls');
  for (const call of calls) addLink(holder, call);
}
