// One item over time: a chart for each number, and every change.

import {api, changeView, hint, itemAddress, make, siteLink, table, textOf, timeOf} from "./common.js";

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const dayOf = (time) => new Date(time).toLocaleDateString([], {dateStyle: "medium"});

// A value holds until the next is found, so the line goes in steps. It has a gap where the field was empty.
function chart(name, points, end) {
  const known = points.filter(({amount}) => amount != null).sort((a, b) => a.amount - b.amount);
  const [low, high] = [known[0], known.at(-1)], start = points[0].time;
  const x = (time) => `${end > start ? (100 * (time - start)) / (end - start) : 50}%`;
  const y = (amount) => `${high.amount > low.amount ? (100 * (high.amount - amount)) / (high.amount - low.amount) : 50}%`;
  const marks = points.flatMap(({time, amount, text}, index) => {
    if (amount == null) return [];
    const next = points[index + 1], until = x(next?.time ?? end);
    return [
      svg("line", {x1: x(time), x2: until, y1: y(amount), y2: y(amount)}),
      ...(next?.amount == null ? [] : [svg("line", {x1: until, x2: until, y1: y(amount), y2: y(next.amount)})]),
      svg("circle", {cx: x(time), cy: y(amount), r: 4}, svg("title", {}, `${text} from ${timeOf(time).textContent}`)),
    ];
  });
  const scale = high.amount > low.amount ? [high.text, low.text] : [high.text];
  const label = `${name}: ${points.map(({text}) => text || "empty").join(", then ")}`;
  return make("figure.chart",
    make("figcaption", name, make("b", points.at(-1).text || "empty")),
    make("div.scale", scale.map((text) => make("small", text))),
    svg("svg", {role: "img", "aria-label": label}, ...marks),
    make("div.days", [start, end].map((time) => make("small", dayOf(time)))));
}

export async function historyView(source, key) {
  const {url, states, numbers, last_crawl: lastCrawl} = await api(itemAddress(source, "history", key).slice(2));
  const charts = Object.entries(numbers).map(([name, amounts]) => {
    const points = states.map(([time, values], index) => ({time: Date.parse(time), amount: amounts[index], text: textOf(values[name])}));
    return chart(name, points.filter(({text}, index) => text !== points[index - 1]?.text), Date.parse(lastCrawl));
  });
  const changes = states.slice(1).flatMap(([time, values], index) => {
    const before = states[index][1], names = Object.keys({...before, ...values});
    return names.filter((name) => textOf(before[name]) !== textOf(values[name])).map((name) => [timeOf(time), name, changeView(before[name], values[name])]);
  });
  const latest = states.at(-1)[1];
  const element = make("div.page",
    make("div.toolbar", make("h1", textOf(latest.name ?? latest.title ?? latest.headline) || "An item"), make("a.button", {href: itemAddress(source, "page", key)}, "Review its page")),
    siteLink(url),
    make("div.charts", charts),
    changes.length > 0 && table(["Noticed", "Field", "Change"], changes.toReversed()),
    hint(`First seen on ${dayOf(states[0][0])}${changes.length ? "" : ", and unchanged since"}.`));
  return {element, trail: [[source.name, `#/${source.path}`], ["History"]]};
}
