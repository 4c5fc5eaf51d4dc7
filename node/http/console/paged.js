import { html } from "./dom.js";
import { count } from "./format.js";
import { Fetched } from "./page.js";
import { button, card } from "./widgets.js";

/** @import { Content } from "./dom.js" */

const PAGE_ROWS = 50;

/**
 * A list that is fetched a page at a time.
 * @template Row
 */
export class Paged {
  #skip = 0;
  #page;

  /**
   * @param {(range: {skip: string, top: string}) => Promise<Row[]>} fetch
   * @param {() => void} onChange
   */
  constructor(fetch, onChange) {
    this.#page = new Fetched(async () => {
      const skip = this.#skip;
      // One row more tells whether there is a later page.
      const rows = await fetch({ skip: String(skip), top: String(PAGE_ROWS + 1) });
      return { skip, rows: rows.slice(0, PAGE_ROWS), hasLater: rows.length > PAGE_ROWS };
    }, onChange);
  }

  reload() {
    return this.#page.reload();
  }

  /**
   * @param {number} pauseMs
   * @param {AbortSignal} leaving
   */
  reloadEvery(pauseMs, leaving) {
    this.#page.reloadEvery(pauseMs, leaving);
  }

  /** Those of the page that is shown. */
  get rows() {
    return this.#page.value?.rows ?? [];
  }

  /** There is no row, no earlier page and no failure to show. */
  get isBlank() {
    return this.rows.length === 0 && !this.#page.value?.skip && !this.#page.hasFailed;
  }

  /** @param {number} skip */
  #turnTo(skip) {
    this.#skip = skip;
    return this.reload();
  }

  /**
   * @param {string} title
   * @param {(rows: Row[]) => Content} draw Gets at least one.
   * @param {Content} nothing
   */
  view(title, draw, nothing) {
    const { skip = 0, rows = [], hasLater = false } = this.#page.value ?? {};
    const [earlier, later] = [
      button("Earlier", () => this.#turnTo(skip - PAGE_ROWS)),
      button("Later", () => this.#turnTo(skip + PAGE_ROWS)),
    ];
    [earlier.disabled, later.disabled] = [skip === 0, !hasLater];
    const range = html("small", {}, rows.length > 0 && `${count(skip + 1)} to ${count(skip + rows.length)}`);
    const tools = [range, ...(skip > 0 || hasLater ? [earlier, later] : []), button("Refresh", () => this.reload())];
    const empty = skip > 0 ? html("p", { class: "footnote" }, "There are no later ones now.") : nothing;
    const content = this.#page.view("Reading…", () => (rows.length > 0 ? draw(rows) : empty));
    return card(title, tools, content);
  }
}
