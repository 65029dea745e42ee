// Shows what saved_page.py describes in a sandboxed frame, highlights values, and reports what the user picks.
//
//   const view = new PageView({onPick: ({start, end, text, link, image}) => ...});
//   container.append(view.element);
//   await view.show(page, url);
//   view.highlight([{name: "price", places: [{start: 10, end: 15}, {node: 42}]}]);
//   view.reveal("price");
//
// `start` and `end` count the code points of the page's visible text, in which whitespace is collapsed.

import {fill, make, siteLink} from "./common.js";

const COLOURS = ["#ffe08a", "#a8e6b8", "#a9d8ff", "#ffbfd4", "#d7c4ff", "#ffcfa3", "#9fe8e2", "#dfe89a"];
export const colourOf = (index) => COLOURS[index % COLOURS.length];

const SVG = "http://www.w3.org/2000/svg";
const FETCHING_ATTRIBUTES = new Set(["src", "srcset", "poster", "background", "href", "xlink:href"]);
// What Python's str.split() splits at.
const WORD = /[^\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+/g;
const STYLE = `
  ${COLOURS.map((colour, index) => `::highlight(value-${index}) { background: ${colour}; color: #111; }`).join("\n")}
  ::highlight(revealed) { text-decoration: underline 3px #1a56db; }
  [data-emodels-hover] { outline: 2px dashed #1a56db !important; cursor: crosshair !important; }
  input, select, textarea { pointer-events: none; }
  * { user-select: text !important; scroll-behavior: auto !important; animation: none !important; transition: none !important; }
  html { overflow: auto !important; }`;
// Without its style sheets, a page's icons and images would fill the frame.
const PLAIN_STYLE = `
  :where(body) { font: 15px/1.45 system-ui, sans-serif; margin: 1rem; overflow-wrap: anywhere; }
  :where(a[href]) { color: #3a5ba0; }
  :where(svg:not([width])) { max-width: 1.5em; max-height: 1.5em; }
  :where(img) { display: inline-block; min-width: 1.5em; min-height: 1.5em; max-width: 12em; max-height: 8em; }
  :where(img:not([src])) { background: #8882; overflow: hidden; }`;

// The frame's policy would block these, but noisily.
const withoutRequests = (css) => css.replace(/@import[^;]*;/gi, "").replace(/url\((?!\s*["']?(data:|#))[^)]*\)/gi, "none");

// Returns where each character of a text's collapsed form starts and ends in the text itself.
function characters(text) {
  const bounds = [];
  for (const word of text.matchAll(WORD)) {
    if (bounds.length) bounds.push([bounds.at(-1)[1], word.index]);
    let at = word.index;
    for (const character of word[0]) bounds.push([at, (at += character.length)]);
  }
  return bounds;
}

// A saved page runs no script, so nothing would open the tab, or close the pop-up, that keeps a value from view.
function unhide(element) {
  for (let above = element; above; above = above.parentElement) {
    const style = getComputedStyle(above), force = (name, value) => above.style.setProperty(name, value, "important");
    if (above.localName === "details") above.open = true;
    if (style.display === "none") force("display", "block");
    if (style.visibility !== "visible") force("visibility", "visible");
    if (style.opacity < 0.5) force("opacity", 1);
    if (style.overflowY === "hidden" && above.clientHeight < 2) ["height", "max-height"].forEach((name) => force(name, "max-content"));
  }
}

function uncover(element, box, isLastTry) {
  for (const cover of element.ownerDocument.elementsFromPoint(box.left + box.width / 2, box.top + box.height / 2)) {
    if (cover.contains(element) || element.contains(cover)) return;
    // What floats is put among the page's other parts. What is still in the way is hidden, until one of its values is chosen.
    for (let above = cover; !above.contains(element); above = above.parentElement) {
      for (const name of ["position", "transform"]) above.style.setProperty(name, "initial", "important");
    }
    if (isLastTry) cover.style.setProperty("visibility", "hidden", "important");
  }
}

// Kept from page to page, but never from one visit to the next.
let remote = false;

export class PageView {
  #frame = make("iframe.saved-page", {title: "The saved page", sandbox: "allow-same-origin"});
  #address = make("div.address");
  #listeners;
  #nodes = [];
  #texts = [];
  #addresses = new Map();
  #values = [];
  #revealed = [];
  #ranges = new Map();
  #outlined = [];
  element = make("section", this.#address, this.#frame);

  // Without `onPick` the page is only shown. `onKey` gets the keys that are pressed while the frame has the focus.
  constructor(listeners = {}) {
    this.#listeners = listeners;
  }

  get #document() {
    return this.#frame.contentDocument;
  }

  async show(page, url) {
    const onchange = async ({target}) => {
      remote = target.checked;
      await this.#load(page);
      this.highlight(this.#values);
      this.reveal(...this.#revealed);
    };
    fill(this.#address, siteLink(url ?? ""), make("label", make("input", {type: "checkbox", checked: remote, onchange}), "Load the site's styles and images"));
    await this.#load(page);
  }

  // Each value gets the colour of its index. A short one shows above a long one that it stands in.
  highlight(values) {
    const {CSS, Highlight} = this.#frame.contentWindow;
    for (const element of this.#outlined.splice(0)) element.style.removeProperty("box-shadow");
    CSS.highlights.clear();
    this.#ranges.clear();
    this.#values = values;
    values.forEach(({name, places}, index) => {
      const ranges = places.map((place) => this.#mark(place, colourOf(index))).filter(Boolean);
      const key = `value-${index % COLOURS.length}`, all = [...(CSS.highlights.get(key) ?? []), ...ranges];
      CSS.highlights.set(key, Object.assign(new Highlight(...all), {priority: -Math.min(...all.map((range) => String(range).length), 1e6)}));
      this.#ranges.set(name, ranges);
    });
  }

  // Underlines a highlighted value, or only its first few places, and brings it into view.
  reveal(name, count) {
    const view = this.#frame.contentWindow, ranges = this.#ranges.get(name)?.slice(0, count) ?? [];
    this.#revealed = [name, count];
    view.CSS.highlights.set("revealed", new view.Highlight(...ranges));
    // If it has no place, the item's other values show where to look for it.
    const range = ranges[0] ?? (view.scrollY ? null : [...this.#ranges.values()].flat()[0]);
    if (range) this.#bringIntoView(range);
  }

  #bringIntoView(range) {
    const view = this.#frame.contentWindow, node = range.startContainer.childNodes[range.startOffset] ?? range.startContainer;
    const element = node.tagName ? node : node.parentElement, line = () => range.getClientRects()[0] ?? range.getBoundingClientRect();
    unhide(element);
    // Moving a cover may move the value too, so it takes a second look.
    for (const isLastTry of [false, false, true]) {
      for (let above = element; above !== this.#document.documentElement; above = above.parentElement) {
        const {top, bottom} = above.getBoundingClientRect();
        if (line().top < top || line().bottom > bottom) above.scrollTop += line().top - top - above.clientHeight / 3;
      }
      const {top, bottom, left} = line();
      if (top < 0 || bottom > view.innerHeight) view.scrollBy(0, top - view.innerHeight / 3);
      if (left < 0 || left > view.innerWidth - 40) view.scrollBy(left - view.innerWidth / 4, 0);
      uncover(element, line(), isLastTry);
    }
  }

  async #load(page) {
    await new Promise((resolve) => {
      this.#frame.onload = resolve;
      // Setting `src` would add a step to the browser's history.
      this.#frame.contentWindow.location.replace(new URL(`../frame?remote=${remote}`, import.meta.url));
    });
    this.#build(page);
    this.#listen();
    for (const sheet of this.#document.querySelectorAll("link")) sheet.addEventListener("load", () => this.reveal(...this.#revealed));
  }

  #build({base, nodes}) {
    this.#nodes = [];
    this.#texts = [];
    this.#addresses.clear();
    for (const described of nodes) {
      const parent = this.#nodes[described.parent] ?? this.#nodes[0];
      const text = parent?.localName === "style" && !remote ? withoutRequests(described.text ?? "") : described.text;
      const node = described.tag ? this.#element(described, parent, base) : new Text(text);
      if (described.offset !== undefined) this.#texts.push({node, offset: described.offset});
      parent?.append(node);
      this.#nodes.push(node);
    }
    const head = this.#document.createElement("head");
    if (remote) head.append(Object.assign(this.#document.createElement("base"), {href: base}));
    const style = Object.assign(this.#document.createElement("style"), {textContent: STYLE + (remote ? "" : PLAIN_STYLE)});
    head.append(style);
    this.#nodes[0].prepend(head);
    this.#document.documentElement.replaceWith(this.#nodes[0]);
  }

  #element({tag, attributes}, parent, base) {
    const safeTag = /^[a-z][a-z0-9-]*$/.test(tag) ? tag : "span";
    const isSvg = tag === "svg" || parent?.namespaceURI === SVG;
    const element = isSvg ? this.#document.createElementNS(SVG, safeTag) : this.#document.createElement(safeTag);
    const isLink = tag === "a" || tag === "area";
    for (const [name, value] of Object.entries(attributes)) {
      const address = FETCHING_ATTRIBUTES.has(name) && !value.startsWith("data:") && URL.parse(value, base);
      if (address && (name === "src" || name === "href")) this.#addresses.set(element, address.href);
      if (isLink && name.endsWith("href")) element.setAttribute(name, "about:blank");
      else if (name === "style" && !remote) element.setAttribute(name, withoutRequests(value));
      else if (FETCHING_ATTRIBUTES.has(name) && !remote && !/^(data:|#)/.test(value)) continue;
      else if (/^[a-z_][\w:.-]*$/i.test(name)) element.setAttribute(name === "viewbox" ? "viewBox" : name, value);
    }
    return element;
  }

  #mark(place, colour) {
    const range = this.#document.createRange();
    if (place.node !== undefined) {
      const element = this.#nodes[place.node];
      element.style.setProperty("box-shadow", `0 0 0 4px ${colour}`);
      this.#outlined.push(element);
      range.selectNode(element);
      return range;
    }
    const first = this.#texts.findLast(({offset}) => offset <= place.start);
    const last = this.#texts.findLast(({offset}) => offset < place.end);
    if (!first || !last) return null;
    range.setStart(first.node, characters(first.node.data)[place.start - first.offset]?.[0] ?? first.node.length);
    range.setEnd(last.node, characters(last.node.data)[place.end - last.offset - 1]?.[1] ?? last.node.length);
    return range;
  }

  #listen() {
    const {onPick, onKey} = this.#listeners;
    const on = (type, listener) => this.#document.addEventListener(type, listener);
    for (const type of ["click", "auxclick", "dragstart"]) on(type, (event) => event.preventDefault());
    if (onKey) on("keydown", onKey);
    if (!onPick) return;
    on("mouseover", ({target}) => target.toggleAttribute("data-emodels-hover", true));
    on("mouseout", ({target}) => target.removeAttribute("data-emodels-hover"));
    on("click", (event) => {
      const picked = this.#pick(event);
      if (picked) onPick(picked);
    });
  }

  // A click takes its element's text. If that has several lines or a caption, it takes the part under the pointer.
  #clicked({target, clientX: x, clientY: y}) {
    const range = this.#document.createRange();
    const isUnder = (node) => {
      range.selectNodeContents(node);
      return [...range.getClientRects()].some((box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom);
    };
    const isBoundary = (node) =>
      /[:：]\s*$/.test(node.textContent) || (node.tagName && (node.tagName === "BR" || !getComputedStyle(node).display.startsWith("inline")));
    let first = [...target.childNodes].find((node) => node.nodeName === "#text" && isUnder(node)), last = first;
    range.selectNodeContents(target);
    if (!first) return range;
    while (first.previousSibling && !isBoundary(first.previousSibling)) first = first.previousSibling;
    while (last.nextSibling && !isBoundary(last.nextSibling)) last = last.nextSibling;
    range.setStartBefore(first);
    range.setEndAfter(last);
    return range;
  }

  #pick(event) {
    const {target} = event, selection = this.#document.getSelection();
    const range = selection.isCollapsed ? this.#clicked(event) : selection.getRangeAt(0);
    const positions = this.#texts.filter(({node}) => range.intersectsNode(node)).flatMap(({node, offset}) => {
      const from = node === range.startContainer ? range.startOffset : 0;
      const to = node === range.endContainer ? range.endOffset : node.length;
      return characters(node.data).flatMap(([start, end], index) => (from <= start && end <= to ? [offset + index] : []));
    });
    const link = this.#addresses.get(target.closest("a"));
    const image = this.#addresses.get(target.closest("img") ?? target.querySelector("img"));
    if (!positions.length) return link || image ? {link, image} : null;
    return {start: positions[0], end: positions.at(-1) + 1, text: range.toString(), link, image};
  }
}
