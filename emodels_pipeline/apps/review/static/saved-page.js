// Shows what saved_page.py describes in a sandboxed frame, highlights values, and reports what the user picks.
//
//   const view = new SavedPage(container, {onPick: ({start, end, text, link, image}) => ...});
//   await view.show(page, {remote: false});
//   view.highlight([{name: "price", places: [{start: 10, end: 15}, {node: 42}]}]);
//   view.reveal("price");
//
// `start` and `end` count the code points of the page's visible text, in which whitespace is collapsed.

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
  * { user-select: text !important; }`;
// Without its style sheets, a page's icons and images would fill the frame.
const PLAIN_STYLE = `
  :where(body) { font: 15px/1.45 system-ui, sans-serif; }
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

export class SavedPage {
  #frame = document.createElement("iframe");
  #listeners;
  #nodes = [];
  #texts = [];
  #addresses = new Map();
  #shown = new Map();
  #outlined = [];

  // Without `onPick` the page is only shown. `onKey` gets the keys that are pressed while the frame has the focus.
  constructor(container, listeners = {}) {
    this.#listeners = listeners;
    this.#frame.title = "The saved page";
    this.#frame.className = "saved-page";
    this.#frame.setAttribute("sandbox", "allow-same-origin");
    container.replaceChildren(this.#frame);
  }

  get #document() {
    return this.#frame.contentDocument;
  }

  async show(page, {remote = false} = {}) {
    await new Promise((resolve) => {
      this.#frame.onload = resolve;
      // Setting `src` would add a step to the browser's history.
      this.#frame.contentWindow.location.replace(new URL(`frame?remote=${remote}`, import.meta.url));
    });
    this.#build(page, remote);
    this.#listen();
  }

  // Each value gets the colour of its index.
  highlight(values) {
    const {CSS, Highlight} = this.#frame.contentWindow;
    for (const element of this.#outlined.splice(0)) element.style.removeProperty("box-shadow");
    CSS.highlights.clear();
    this.#shown.clear();
    values.forEach(({name, places}, index) => {
      const ranges = places.map((place) => this.#mark(place, colourOf(index))).filter(Boolean);
      const key = `value-${index % COLOURS.length}`;
      CSS.highlights.set(key, new Highlight(...(CSS.highlights.get(key) ?? []), ...ranges));
      this.#shown.set(name, ranges);
    });
  }

  // Underlines a highlighted value, or only its first few places, and scrolls the frame to it.
  reveal(name, count) {
    const view = this.#frame.contentWindow;
    const ranges = this.#shown.get(name)?.slice(0, count) ?? [];
    view.CSS.highlights.set("revealed", new view.Highlight(...ranges));
    const box = ranges[0]?.getBoundingClientRect();
    if (box && (box.top < 0 || box.bottom > view.innerHeight || box.left < 0 || box.left > view.innerWidth)) {
      view.scrollBy(box.left - view.innerWidth / 4, box.top - view.innerHeight / 3);
    }
  }

  #build({base, nodes}, remote) {
    this.#nodes = [];
    this.#texts = [];
    this.#addresses.clear();
    for (const described of nodes) {
      const parent = this.#nodes[described.parent] ?? this.#nodes[0];
      const text = parent?.localName === "style" && !remote ? withoutRequests(described.text ?? "") : described.text;
      const node = described.tag ? this.#element(described, parent, base, remote) : new Text(text);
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

  #element({tag, attributes}, parent, base, remote) {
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
