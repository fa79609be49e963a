// Gets text and files in and out of the page.
import { h } from '../core/dom.js';
import { openDialog } from './dialog.js';
import { toast } from './notices.js';

/**
 * @param {string} text
 * @param {string} confirmation
 */
export async function copy(text, confirmation) {
  try {
    await navigator.clipboard.writeText(text);
    toast(confirmation);
  } catch {
    // Browsers give the clipboard only to pages on localhost or HTTPS.
    const area = h('textarea', { readonly: true, rows: 8, class: 'mono', 'aria-label': 'Text to copy' }, text);
    openDialog('Copy this', area);
    area.select();
  }
}

/**
 * Saves a file. Its type is always opaque, so the browser never runs it as a page.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  h('a', { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Makes `zone` take dropped files, and returns a button that picks files from the keyboard too.
 * @param {HTMLElement} zone
 * @param {string} label
 * @param {(file: File) => unknown} onFile
 * @param {{multiple?: boolean}} [options]
 */
export function acceptFiles(zone, label, onFile, { multiple = false } = {}) {
  /** @param {FileList | null | undefined} files */
  const take = (files) => [...(files ?? [])].slice(0, multiple ? undefined : 1).forEach((file) => onFile(file));
  zone.addEventListener('dragover', (event) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    zone.classList.add('dropping');
  });
  zone.addEventListener('dragleave', () => zone.classList.remove('dropping'));
  zone.addEventListener('drop', (event) => {
    zone.classList.remove('dropping');
    if (event.dataTransfer?.files.length) event.preventDefault();
    take(event.dataTransfer?.files);
  });
  const input = h('input', { type: 'file', multiple, hidden: true });
  input.onchange = () => {
    take(input.files);
    input.value = '';
  };
  return h('span', {}, h('button', { type: 'button', onclick: () => input.click() }, label), input);
}
