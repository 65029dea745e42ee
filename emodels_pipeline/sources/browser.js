// What a `Tab` asks of its page. This runs before the page's own scripts.
window.emodels = (() => {
  // An element does not tell of a closed shadow root, so each is noted as it is made.
  const closedRoots = new WeakMap();
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    closedRoots.set(this, attachShadow.call(this, options));
    return closedRoots.get(this);
  };
  const shadowOf = (node) => node.shadowRoot ?? closedRoots.get(node);
  const rootsUnder = (root) => [root, ...[...root.querySelectorAll("*")].map(shadowOf).filter(Boolean).flatMap(rootsUnder)];
  const everywhere = (selector) => rootsUnder(document).flatMap((root) => [...root.querySelectorAll(selector)]);

  function shownChildren(node) {
    if (shadowOf(node)) return [...shadowOf(node).childNodes, ...node.querySelectorAll(":scope > script")];
    return node.assignedNodes?.().length ? node.assignedNodes() : node.childNodes;
  }

  // The copy is made in a document with no window, where no component's code runs.
  function html() {
    const inert = document.implementation.createHTMLDocument();
    const copy = (node) => {
      const twin = inert.importNode(node, node.localName === "template");
      for (const child of shownChildren(node)) twin.appendChild(copy(child));
      return twin;
    };
    return `<!DOCTYPE html>${copy(document.documentElement).outerHTML}`;
  }

  function text() {
    const parts = [document.body, ...rootsUnder(document).slice(1).flatMap((root) => [...root.children])];
    return parts.filter((part) => part && part.localName !== "style").map((part) => part.innerText).join("\n");
  }

  const idle = new WeakSet();
  let pressed;

  function pressMore(words) {
    const label = (element) => (element.innerText || element.value || "").trim().replace(/\s+/g, " ");
    const marks = (element) => `${element.id} ${element.getAttribute("class")} ${Object.values(element.dataset)}`;
    const folder = (path) => path.replace(/\/page\/\d+\/?$|\/$/, "");
    const stays = (link) => !link?.protocol?.startsWith("http") || folder(link.pathname) === folder(location.pathname);
    const buttons = everywhere("button, a, [role=button], [onclick], input[type=button], [class*=more i], [id*=more i]")
      .filter((element) =>
        label(element).length <= 60
        && (new RegExp(words, "i").test(label(element)) || /load.?more/i.test(marks(element)))
        && element.checkVisibility() && !element.disabled && stays(element.closest("a"))
        && !element.querySelector("a, button") && !element.closest("nav, header"));
    // A label that many share belongs to each row, and not to the list.
    pressed = buttons.findLast((element) =>
      !idle.has(element) && buttons.filter((other) => label(other) === label(element)).length <= 3);
    pressed?.scrollIntoView({block: "center", behavior: "instant"});
    pressed?.click();
    return Boolean(pressed);
  }

  // A list may scroll in a box of its own.
  function scroll() {
    const boxes = everywhere("*").filter((box) =>
      box.scrollHeight > box.clientHeight && box.clientHeight > 200 && /auto|scroll/.test(getComputedStyle(box).overflowY));
    return [document.scrollingElement, ...boxes].filter((box) => {
      const before = box.scrollTop;
      box.scrollTo({top: box.scrollHeight, behavior: "instant"});
      return box.scrollTop > before;
    }).length > 0;
  }

  return {html, text, pressMore, scroll, giveUpButton: () => void idle.add(pressed)};
})();
