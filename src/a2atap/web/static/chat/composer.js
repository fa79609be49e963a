// Where a message is written: its text, files, data parts and metadata.
import { acceptFiles } from '../components/files.js';
import { errorBox } from '../components/notices.js';
import { ApiError } from '../core/api.js';
import { fill, h } from '../core/dom.js';

/**
 * @typedef {{name: string, media_type: string, base64: string}} EncodedFile
 * @typedef {{text: string, files: EncodedFile[], data: string[], metadata: string, is_streamed: boolean}} Message
 */

/**
 * @param {HTMLElement} dropZone
 * @param {(message: Message) => Promise<unknown>} send Resolves once the call has begun, and throws if it was refused.
 */
export function createComposer(dropZone, send) {
  /** @type {File[]} */
  let files = [];
  let mostBytes = 0;
  let isSending = false;
  const text = h('textarea', {
    rows: 2,
    'aria-label': 'Message',
    placeholder: 'Write a message. Shift-Enter starts a new line.',
  });
  const isStreamed = h('input', { type: 'checkbox' });
  const [chips, data, metadata, problem] = [
    h('div', { class: 'row' }),
    h('div', { class: 'stack' }),
    h('div'),
    h('div'),
  ];
  const pickFiles = acceptFiles(dropZone, 'Add files', addFile, { multiple: true });
  const limit = h('span', { class: 'faint grow' });
  const controls = h(
    'fieldset',
    { class: 'stack', disabled: true },
    [problem, chips, data, metadata, text],
    h(
      'div',
      { class: 'row' },
      h('button', { type: 'button', onclick: () => addJson(data, 'Data part') }, 'Add data'),
      h(
        'button',
        { type: 'button', onclick: () => metadata.firstChild ?? addJson(metadata, 'Metadata') },
        'Add metadata',
      ),
      [pickFiles, limit],
      h('label', {}, isStreamed, 'Stream'),
      h('button', { class: 'primary' }, 'Send'),
    ),
  );
  const element = h('form', { class: 'composer', onsubmit: submit }, controls);
  element.onkeydown = (event) => {
    const sends = event.target === text ? !event.shiftKey : event.ctrlKey || event.metaKey;
    if (event.key !== 'Enter' || event.isComposing || !sends) return;
    event.preventDefault();
    element.requestSubmit();
  };

  /** @param {File} file */
  function addFile(file) {
    if (controls.disabled) return;
    const fits = files.reduce((sum, { size }) => sum + size, file.size) <= mostBytes;
    fill(
      problem,
      !fits && errorBox(`The file ${file.name} was not added. A message can have ${mebibytes()} of files.`),
    );
    if (fits) setFiles([...files, file]);
  }

  /** @param {File[]} chosen */
  function setFiles(chosen) {
    files = chosen;
    /** @param {File} file */
    const chip = (file) =>
      h(
        'span',
        { class: 'chip' },
        h('bdi', {}, file.name),
        removeButton(file.name, () => setFiles(files.filter((each) => each !== file))),
      );
    fill(chips, files.map(chip));
  }

  /**
   * @param {HTMLElement} holder
   * @param {string} label
   */
  function addJson(holder, label) {
    const area = h('textarea', {
      class: 'mono',
      rows: 2,
      spellcheck: 'false',
      'aria-label': label,
      placeholder: '{"key": "value"}',
    });
    const row = h('div', { class: 'json-field' }, h('span', { class: 'faint' }, label), area);
    row.append(removeButton(label, () => row.remove()));
    holder.append(row);
    area.focus();
  }

  /**
   * @param {string} what
   * @param {() => void} remove
   */
  function removeButton(what, remove) {
    const onclick = () => {
      remove();
      text.focus();
    };
    return h('button', { type: 'button', class: 'icon', 'aria-label': `Remove ${what}`, onclick }, '×');
  }

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    const written = text.value;
    if (isSending || !(written.trim() || files.length || data.firstChild)) return;
    isSending = true;
    text.value = '';
    try {
      await send({
        text: written,
        files: await Promise.all(files.map(encode)),
        data: [...data.querySelectorAll('textarea')].map((area) => area.value),
        metadata: metadata.querySelector('textarea')?.value ?? '',
        is_streamed: isStreamed.checked,
      });
      setFiles([]);
      fill(data);
      fill(problem);
    } catch (error) {
      text.value = written + text.value;
      if (!(error instanceof ApiError)) throw error;
      fill(problem, errorBox(error.message));
    } finally {
      isSending = false;
    }
  }

  const mebibytes = () => `${mostBytes / 2 ** 20} MiB`;

  return {
    element,
    focus: () => text.focus(),
    /** @param {string} example */
    write(example) {
      text.value = example;
      text.focus();
    },
    /** @param {{can_stream: boolean, file_bytes: number}} connection */
    enable({ can_stream, file_bytes }) {
      [controls.disabled, isStreamed.checked, mostBytes] = [false, can_stream, file_bytes];
      limit.textContent = `up to ${mebibytes()}`;
    },
    disable() {
      controls.disabled = true;
      fill(problem);
    },
  };
}

/**
 * @param {File} file
 * @returns {Promise<EncodedFile>}
 */
function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new ApiError(`The file ${file.name} cannot be read.`));
    reader.onload = () => {
      const base64 = /;base64,(.*)/.exec(`${reader.result}`)?.[1] ?? '';
      resolve({ name: file.name, media_type: file.type || 'application/octet-stream', base64 });
    };
    reader.readAsDataURL(file);
  });
}
