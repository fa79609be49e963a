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

// An id that has a detail of its own becomes a link to it.
function addLine(parent, line) {
  for (const [text, tone] of line) {
    const isLink = tone === 'id' && Object.hasOwn(data.details, text);
    if (isLink) add(parent, 'button', { class: 'id', 'data-detail': text, title: data.details[text].caption }, text);
    else add(parent, 'span', { class: tone }, text);
  }
}

const BLOCKS = {
  paragraph: (parent, { line }) => addLine(add(parent, 'p', { dir: 'auto' }), line),
  json: (parent, { text }) => addJson(add(parent, 'pre', { class: 'json' }), text),
  headers(parent, { pairs }) {
    if (!pairs.length) return;
    const folded = add(parent, 'details', { class: 'headers' });
    add(folded, 'summary', {}, 'Headers');
    add(folded, 'pre', {}, pairs.map((pair) => pair.join(': ')).join('\n'));
  },
  parts(parent, { text, others, sender }) {
    const holder = add(parent, 'div', { class: sender ? `message from-${sender}` : '' });
    add(holder, 'pre', { dir: 'auto' }, [text, ...others].filter(Boolean).join('\n'));
  },
  table(parent, { headings, rows }) {
    const table = add(add(parent, 'div', { class: 'table' }), 'table');
    const head = add(table, 'tr');
    for (const heading of headings) add(head, 'th', {}, heading);
    for (const cells of rows) {
      const row = add(table, 'tr');
      for (const line of cells) addLine(add(row, 'td'), line);
    }
  },
};

function drawDetail(id) {
  const { caption, facts, time_shares: shares, within, content } = data.details[id];
  const holder = byId('detail');
  byId('heading').textContent = byId('heading').title = caption;
  holder.replaceChildren();
  holder.parentElement.scrollTop = 0;
  if (within) add(holder, 'button', { class: 'link', 'data-detail': within }, `Part of ${data.details[within].caption}`);
  const list = add(holder, 'dl');
  for (const [name, value] of [...facts, ...shares.map((each) => [each.label, [[elapsed(each.seconds), '']]])]) {
    add(list, 'dt', {}, name);
    addLine(add(list, 'dd'), value);
  }
  let section = holder;
  for (const block of content) {
    if (block.type === 'heading') add((section = add(holder, 'details', { open: '' })), 'summary', {}, block.title);
    else BLOCKS[block.type](section, block);
  }
}
