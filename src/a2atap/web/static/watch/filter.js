// The filter's field, with its error under it.
import { sentence } from '../components/notices.js';
import { get, isLive, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkWith, navigate } from '../core/router.js';

const TYPING_PAUSE = 300;

export function createFilter() {
  const input = h('input', {
    type: 'search',
    class: 'filter',
    maxlength: 4000,
    spellcheck: 'false',
    autocomplete: 'off',
    'aria-label': 'Filter',
    'aria-describedby': 'filter-error',
  });
  const problem = h('div', { id: 'filter-error', class: 'error-box', role: 'alert', hidden: true });
  const nextSignal = latestOnly();
  let [timer, checked, verdict] = [0, '', Promise.resolve(true)];

  function apply() {
    clearTimeout(timer);
    timer = 0;
    navigate(linkWith({ q: input.value.trim() }), { replace: true });
  }

  input.oninput = () => {
    clearTimeout(timer);
    timer = window.setTimeout(apply, TYPING_PAUSE);
  };
  input.onkeydown = ({ key }) => {
    if (key === 'Enter') apply();
  };

  /** @param {{run: number, view: string, q: string}} query */
  async function validate(query) {
    const signal = nextSignal();
    /** @type {{message: string, position: number} | null} */
    const error = query.q && isLive() ? await get('watch/filter', query, signal).catch(() => null) : null;
    if (signal.aborted) return false;
    [problem.hidden, input.ariaInvalid] = [!error, `${Boolean(error)}`];
    fill(problem, error && [pointAt(query.q, error.position), sentence(error.message)]);
    return !error;
  }

  return {
    input,
    problem,
    /**
     * Shows the URL's filter, and resolves with whether it is valid.
     * @param {{run: number, view: string, q: string}} query
     * @param {string} [example] A condition that suits the view. Without one, the view takes no filter.
     */
    show(query, example) {
      if (!timer && input.value.trim() !== query.q) input.value = query.q;
      input.disabled = !example;
      const hint = isLive() ? `Filter by text, or as in ${example}` : 'Search the rows';
      input.placeholder = example ? hint : 'This view has no filter';
      const wanted = { ...query, q: example ? query.q : '' };
      if (JSON.stringify(wanted) !== checked) [checked, verdict] = [JSON.stringify(wanted), validate(wanted)];
      return verdict;
    },
  };
}

/**
 * @param {string} text
 * @param {number} position In code points.
 */
function pointAt(text, position) {
  const characters = [...text];
  const [before, after] = [characters.slice(0, position).join(''), characters.slice(position).join('')];
  const [wrong] = /^\S+/.exec(after) ?? [' '];
  return h('code', {}, before, h('mark', {}, wrong), after.slice(wrong.length));
}
