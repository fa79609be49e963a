// Draws the sequence diagram, with a lane for each agent. Returns a function that gets an arrow's row.
function drawSequence(isLater) {
  byId('sequence').style.setProperty('--lanes', data.agents.length);
  data.agents.forEach((_, place) => addAgent(byId('lanes'), place));
  return lazyRows(byId('arrows'), data.arrows.length, 32, (parent, index) => {
    const { sender: from, receiver: to, kind, label, at, run } = data.arrows[index];
    const row = add(parent, 'button', {
      class: `arrow ${kind}`,
      'data-step': index,
      title: `${data.agents[from]} → ${data.agents[to]}: ${label}`,
      style: `--first: ${Math.min(from, to)}; --span: ${Math.abs(to - from)}`,
    });
    row.classList.toggle('leftward', to <= from);
    row.classList.toggle('loop', to === from);
    row.classList.toggle('later', isLater(index));
    add(row, 'time', {}, data.many_runs && run !== data.arrows[index - 1]?.run ? `run ${run}` : elapsed(at));
    add(row, 'span', {}, label);
    add(row, 'i');
  });
}
