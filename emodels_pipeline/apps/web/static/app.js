// Shows the view that the address names after its #: /, /new, /spiders/NAME, /KIND/NAME[/TAB], or one item's.
//
// A view is its `element` and its `trail`. It may have `shown`, to call once it is in the page, `onKey`, and `isUnsaved`.

import {COMMAND, confirmed, leaveNotice, make, notify} from "./common.js";
import {skippedView} from "./crawls.js";
import {extractView} from "./extract.js";
import {historyView} from "./history.js";
import {homeView} from "./home.js";
import {newTargetView} from "./new-target.js";
import {reviewView} from "./review.js";
import {spiderView} from "./spider.js";
import {tableView} from "./tables.js";

function viewAt(hash) {
  if (COMMAND === "serve") return extractView();
  const [, path, search] = hash.match(/^#?\/?([^?]*)(.*)/);
  const [kind, name, tab = "items"] = path.split("/");
  if (!name) return kind === "new" ? newTargetView() : homeView();
  if (!["targets", "datasets", "spiders"].includes(kind)) throw new Error("There is nothing at this address.");
  const source = {kind, name: decodeURIComponent(name), path: `${kind}/${name}`};
  const query = new URLSearchParams(search);
  if (kind === "spiders") return spiderView(source);
  const itemView = new Map(Object.entries({page: reviewView, history: historyView, skipped: skippedView})).get(tab);
  return itemView ? itemView(source, query.get("key")) : tableView(source, tab, query);
}

function failedView({message}) {
  const content = [make("h1", "This cannot be shown"), make("p.failed", {role: "alert"}, message), make("a", {href: "#/"}, "Go to the start")];
  return {element: make("div.page.narrow", content)};
}

function setTrail(steps = []) {
  const links = [[`emodels ${COMMAND}`, "#/"], ...steps].map(([label, href]) => make(href ? "a" : "span", href ? {href} : {}, label));
  document.getElementById("trail").replaceChildren(...links);
  document.title = [steps[0]?.[0], `emodels ${COMMAND}`].filter(Boolean).join(" · ");
}

let current = {}, visits = 0;
// Each step of the browser's history is numbered, so that a move can be taken back.
let position = history.state?.position ?? 0, isReturning = false;

const mayLeave = () => !current.isUnsaved?.() || confirmed("Leave without saving?", make("p", "Your changes here will be lost."), "Leave", {safeChoice: "Stay"});

async function route() {
  if (isReturning) return (isReturning = false);
  const visit = ++visits, main = document.querySelector("main");
  if (history.state?.position === undefined) history.replaceState({position: position + 1}, "");
  document.querySelector("dialog")?.close();
  const isLeaving = await mayLeave(), steps = position - history.state.position;
  if (visit !== visits) return;
  if (!isLeaving) return (isReturning = steps !== 0) && history.go(steps);
  position = history.state.position;
  // Until the next view is there, no key or click may act on the last one, or on one that has not been seen.
  current = {};
  main.inert = true;
  leaveNotice();
  const view = await Promise.resolve(location.hash).then(viewAt).catch(failedView);
  if (visit !== visits) return;
  setTrail(view.trail);
  main.replaceChildren(view.element);
  main.scrollTo(0, 0);
  main.inert = false;
  current = view;
  await view.shown?.();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(event.reason.message, {failed: true});
});
addEventListener("keydown", (event) => {
  // A held Enter would press a button, and then whichever one gets the focus next.
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
  else current.onKey?.(event);
});
addEventListener("beforeunload", (event) => {
  if (current.isUnsaved?.()) event.preventDefault();
});
addEventListener("hashchange", route);
history.replaceState({position}, "");
route();
