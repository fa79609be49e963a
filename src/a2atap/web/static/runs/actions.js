// What can be done with a run, on the Runs page and in Watch's toolbar.
import { download } from '../components/files.js';
import { toast } from '../components/notices.js';
import { get } from '../core/api.js';
import { linkTo, navigate } from '../core/router.js';

export const RUN_ACTIONS = [
  { label: 'Compare', act: (/** @type {number} */ run) => navigate(linkTo('runs', { new: run })) },
  { label: 'Save cassette', act: saveCassette },
];

/**
 * Downloads a run as a cassette.
 * @param {number} run
 */
export async function saveCassette(run) {
  /** @type {{name: string, text: string, warning: string | null}} */
  const { name, text, warning } = await get('runs/cassette', { run });
  download(name, text);
  toast(`Saved run ${run} as ${name}.`);
  if (warning) toast(warning, 'bad');
}
