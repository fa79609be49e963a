import { download } from '../components/files.js';
import { toast } from '../components/notices.js';
import { get } from '../core/api.js';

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
