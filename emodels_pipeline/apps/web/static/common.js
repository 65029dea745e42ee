// What every view uses. Whatever comes from a page or a user is added as text, never as HTML.

export const COMMAND = document.documentElement.dataset.command;

// make("td.value", {title: "..."}, child, ...). The properties may be left out, and so may any child that is false.
export function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      // A handler that is set as a property would cancel its event by returning false.
      if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
      else element[key] = value;
    }
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function button(label, action, {key, kind} = {}) {
  const hint = key && make("kbd", {ariaHidden: "true"}, key);
  return make(kind ? `button.${kind}` : "button", {type: "button", onclick: () => action()}, label, hint);
}

export function form(content, submit) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return make("form", {onsubmit, autocomplete: "off"}, content);
}

// On a phone, a table's rows become cards, unless it `isGrid`.
export function table(headings, rows, {isGrid = false} = {}) {
  const head = make("thead", make("tr", headings.map((heading) => (heading.tagName === "TH" ? heading : make("th", heading)))));
  const body = make("tbody", rows.map((cells) => make("tr", cells.map((cell) => make("td", cell)))));
  return make("div.scroll", make(isGrid ? "table" : "table.cards", head, body));
}

// Replaces what an element holds. The control that had the focus passes it to its successor with the same `name`.
export function redraw(element, ...children) {
  const name = element.contains(document.activeElement) && document.activeElement.name;
  fill(element, ...children);
  if (name) element.querySelector(`[name="${CSS.escape(name)}"]`)?.focus({preventScroll: true});
}

// A sentence, with its `commands` set as code.
export const hint = (text) => make("p.hint", text.split("`").map((part, index) => (index % 2 ? make("code", part) : part)));
export const badge = (text, kind = "") => make(`span.badge${kind && `.${kind}`}`, text);

const isPlainList = (value) => Array.isArray(value) && value.every((part) => typeof part !== "object");
export const textOf = (value) => (value == null ? "" : typeof value === "string" ? value : isPlainList(value) ? value.join(" · ") : JSON.stringify(value));
export const valueView = (value) =>
  textOf(value) ? make("span.value", {title: textOf(value).slice(0, 500)}, textOf(value)) : make("span.empty", "empty");
export const changeView = (before, after) => make("span.change", make("del", valueView(before)), make("span", {ariaLabel: "to"}, "→"), valueView(after));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${share === 0 || share === 1 ? share * 100 : Math.min(Math.max(Math.round(share * 100), 1), 99)}%`;
export const timeOf = (time) => make("time", new Date(time).toLocaleString([], {dateStyle: "medium", timeStyle: "short"}));
const pathOf = (url) => url.replace(/^https?:\/\/[^/]+(?=\/.)/, "");
export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;
export const itemAddress = (source, view, key) => `#/${withQuery(`${source.path}/${view}`, {key})}`;
export const urlView = (url, href) => make(href ? "a.value.url" : "span.value.url", {href, title: url}, make("bdi", pathOf(url)));
export const siteLink = (url) => make("a.value", /^https?:/.test(url) ? {href: url, target: "_blank", rel: "noreferrer"} : {}, url);

export function go(hash) {
  if (location.hash === hash) dispatchEvent(new Event("hashchange"));
  else location.hash = hash;
}

let waiting = 0;

// A request with a body is a write. An error has the reply's `status`.
export async function request(path, body, {quiet = false, headers} = {}) {
  const busy = (step) => (document.getElementById("busy").hidden = !(waiting += quiet ? 0 : step));
  busy(1);
  if (body && !quiet) document.querySelector("#notice.failed")?.toggleAttribute("hidden", true);
  try {
    const options = {method: body ? "POST" : "GET", headers: {"Content-Type": "application/json", ...headers}, body: JSON.stringify(body), cache: "no-store"};
    const response = await fetch(path, options).catch(() => {
      throw new Error(`The server does not answer. Is \`emodels ${COMMAND}\` still running?`);
    });
    const reply = await response.json().catch(() => ({detail: "The server failed. Its terminal says why."}));
    if (!response.ok) throw Object.assign(new Error(textOf(reply.detail ?? reply.title)), {status: response.status});
    return reply;
  } finally {
    busy(-1);
  }
}

export const api = (path, ...rest) => request(`api/${path}`, ...rest);

let outlivesView = false;

// A notice ends with its view, unless it is `forNextView`.
export function notify(message, {failed = false, detail, action, forNextView = false} = {}) {
  const notice = document.getElementById("notice");
  fill(notice, make("span", message, detail && make("small", ` ${detail}`)), action, button("Close", () => (notice.hidden = true), {kind: "plain"}));
  notice.classList.toggle("failed", failed);
  notice.hidden = false;
  outlivesView = forNextView;
}

export function leaveNotice() {
  if (!outlivesView) fill(document.getElementById("notice")).hidden = true;
  outlivesView = false;
}

// Shows a dialog, and tells whether the user pressed its main button. Enter does that, unless there is a `safeChoice`.
export function confirmed(title, content, label, {safeChoice} = {}) {
  const yes = button(label, () => dialog.close("yes"), safeChoice ? {} : {key: "Enter", kind: "main"});
  const no = button(safeChoice ?? "Cancel", () => dialog.close(), {key: "Esc", kind: safeChoice && "main"});
  const dialog = make("dialog", {ariaLabel: title}, make("h2", title), content, make("div.actions", yes, no));
  document.body.append(dialog);
  dialog.showModal();
  (safeChoice ? no : yes).focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
