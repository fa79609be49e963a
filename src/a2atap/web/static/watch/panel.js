// What the Watch page and its panels expect of each other.

/**
 * What the URL asks for, with its defaults filled in.
 * @typedef {object} WatchView
 * @property {number} run
 * @property {boolean} isLive Whether the run is still being recorded.
 * @property {string} filter The query language, or plain text. It is empty for a panel that takes none.
 * @property {string | null} row The selected row, such as d3, c12, e7 or agent:NAME.
 */
/**
 * The page calls a panel only while it is on screen, and shows any `ApiError` in the panel's place. A panel doesn't
 * poll: the page has one poll, and calls `refresh` less often the longer it takes.
 * @typedef {object} WatchPanel
 * @property {HTMLElement} element
 * @property {(view: WatchView) => Promise<unknown>} show Called when the panel appears, and when the view changes.
 * @property {() => Promise<unknown>} refresh Called when the recording has changed. It draws in place.
 * @property {(step: number) => unknown} [move] Selects the row that is some rows further on.
 * @property {() => boolean} [isBehind] True if `refresh` would bring more, even if the recording has not changed.
 */
/**
 * Selects a row: it goes into the URL, and the detail pane shows it. `replace` suits an arrow key.
 * @typedef {(row: string, options?: {replace?: boolean}) => void} SelectRow
 */
/** @typedef {(select: SelectRow) => WatchPanel} CreatePanel */

export {};
