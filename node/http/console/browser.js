// A list of messages beside the one that is chosen.

import { BODY_FORMATS, bodyView, likelyFormat } from "./body.js";
import { html } from "./dom.js";
import { bytes } from "./format.js";
import { choices, choice } from "./widgets.js";

/** @import { Body, BodyFormat } from "./body.js" */
/** @import { Content } from "./dom.js" */

const PREVIEW_LENGTH = 120;

/** @template {Body} Item */
export class Browser {
  /** @type {string | undefined} */
  #chosen;
  /** @type {BodyFormat | undefined} */
  #format;
  #parts;

  /**
   * @param {object} parts
   * @param {(item: Item) => string} parts.keyOf
   * @param {(item: Item) => string} parts.titleOf
   * @param {(item: Item) => Content} [parts.markOf] What stands before the title.
   * @param {(item: Item) => Content} parts.describe What stands above the body.
   * @param {() => void} parts.redraw
   */
  constructor(parts) {
    this.#parts = parts;
  }

  /** @param {Item[]} items At least one. */
  view(items) {
    const { keyOf, titleOf, markOf } = this.#parts;
    const shown = items.find((item) => keyOf(item) === this.#chosen) ?? items[0];
    const entries = items.map((item) => {
      const preview = item.body_bytes ? (item.text?.slice(0, PREVIEW_LENGTH) ?? "Binary") : "No body";
      const label = [html("b", {}, markOf?.(item), titleOf(item)), html("small", {}, bytes(item.body_bytes))];
      return choice([...label, html("span", {}, preview)], item === shown, () => this.#show(item));
    });
    return html("div", { class: "messages" }, html("div", { class: "message-list" }, entries), this.#detail(shown));
  }

  /** @param {Item} item */
  #detail(item) {
    const format = (this.#parts.keyOf(item) === this.#chosen && this.#format) || likelyFormat(item);
    const formats = choices("Show the body as", BODY_FORMATS, format, (other) => this.#show(item, other));
    return html("div", { class: "message-detail" }, this.#parts.describe(item), formats, bodyView(item, format));
  }

  /**
   * @param {Item} item
   * @param {BodyFormat} [format]
   */
  #show(item, format) {
    [this.#chosen, this.#format] = [this.#parts.keyOf(item), format];
    this.#parts.redraw();
  }
}
