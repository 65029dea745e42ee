// What every view uses. Whatever comes from a page or a user is added as text, never as HTML.

// make("td.value", {title: "..."}, child, ...). The properties may be left out, and so may any child that is false.
export function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function button(label, action, {key, kind} = {}) {
  const hint = key && make("kbd", {ariaHidden: "true"}, key);
  return make(kind ? `button.${kind}` : "button", {type: "button", onclick: action}, label, hint);
}

export function table(headings, rows) {
  const head = make("thead", make("tr", headings.map((heading) => (heading.tagName === "TH" ? heading : make("th", heading)))));
  const body = make("tbody", rows.map((cells) => make("tr", cells.map((cell) => make("td", cell)))));
  return make("div.scroll", make("table", head, body));
}

export const textOf = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));
export const valueView = (value) =>
  textOf(value) ? make("span.value", {title: textOf(value).slice(0, 500)}, textOf(value)) : make("span.empty", "empty");
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${share === 0 || share === 1 ? share * 100 : Math.min(Math.max(Math.round(share * 100), 1), 99)}%`;
export const timeOf = (time) => new Date(time).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
export const pathOf = (url) => url.replace(/^https?:\/\/[^/]+(?=\/.)/, "");
export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

let waiting = 0;

// A request with a body is a write.
export async function api(path, body, {quiet = false} = {}) {
  const busy = (step) => (document.getElementById("busy").hidden = !(waiting += quiet ? 0 : step));
  busy(1);
  try {
    const write = body && {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
    const response = await fetch(`api/${path}`, write).catch(() => {
      throw new Error("The server does not answer. Is `emodels review` still running?");
    });
    const reply = await response.json().catch(() => ({detail: "The server failed. Its terminal says why."}));
    if (!response.ok) throw new Error(textOf(reply.detail));
    return reply;
  } finally {
    busy(-1);
  }
}

export function notify(message, {failed = false, action} = {}) {
  const notice = document.getElementById("notice");
  notice.replaceChildren(make("span", message), action ?? "", button("Close", () => (notice.hidden = true), {kind: "plain"}));
  notice.classList.toggle("failed", failed);
  notice.hidden = false;
}

export function setTrail(...steps) {
  const links = [["emodels review", "#/"], ...steps].map(([label, href]) => make(href ? "a" : "span", href ? {href} : {}, label));
  document.getElementById("trail").replaceChildren(...links);
}

// Shows a dialog, and tells whether the user pressed its main button.
export function confirmed(title, content, label) {
  const main = button(label, () => dialog.close("yes"), {key: "Enter", kind: "main"});
  const actions = make("div.actions", main, button("Cancel", () => dialog.close(), {key: "Esc"}));
  const dialog = make("dialog", make("h2", title), content, actions);
  document.body.append(dialog);
  dialog.showModal();
  main.focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
