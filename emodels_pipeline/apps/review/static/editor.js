// A saved page beside its fields. A click or a selection on the page sets the chosen field.

import {button, make, percent, textOf, valueView} from "./common.js";
import {colourOf, SavedPage} from "./saved-page/saved-page.js";

const READERS = {person: "set by a person", corrections: "taught by corrections", selector: "from the spider", import: "imported"};
const NOT_THERE = {value: null, places: []};

// Kept from page to page, but never from one visit to the next.
let remote = false;

export class Editor {
  #data;
  #options;
  #item;
  #field;
  #view;
  #fields = make("div.fields");
  #changed = new Map();
  #alternatives = {};

  // `pick(item, pick)` returns a cell. `keys` are more actions, by key. `actions` go below the fields.
  constructor(data, options) {
    this.#data = data;
    this.#options = options;
    this.#item = data.items.find((item) => item.key === options.key) ?? data.items[0];
    this.#field = data.fields.find((name) => options.reasons?.[0]?.includes(name)) ?? data.fields[0];
    const frame = make("div.frame");
    this.#view = new SavedPage(frame, {onPick: (pick) => this.#pick(pick), onKey: (event) => this.onKey(event)});
    const toggle = make("input", {type: "checkbox", checked: remote, onchange: () => this.show((remote = toggle.checked))});
    const address = make("a.value", /^https?:/.test(data.url) ? {href: data.url, target: "_blank", rel: "noreferrer"} : {}, data.url);
    const bar = make("div.address", address, make("label", toggle, "Load the site's styles and images"));
    const reasons = options.reasons?.length > 0 && make("p.reasons", options.reasons.slice(0, 3).join("; "));
    this.element = make("div.editor", make("section", bar, frame), make("aside", reasons, this.#fields, options.actions));
  }

  async show() {
    await this.#view.show(this.#data.page, {remote});
    this.#draw();
  }

  set alternatives(byField) {
    this.#alternatives = byField;
    if (!this.#fields.querySelector("input:focus")) this.#drawFields();
  }

  get isChanged() {
    return this.#changed.size > 0;
  }

  // Every value of the page, or of the rows that were changed if there are any.
  edits() {
    const isEdited = (item) => !this.isChanged || this.#data.fields.some((name) => this.#changed.has(item.cells[name]));
    return this.#data.items.filter(isEdited).flatMap((item) =>
      this.#data.fields.map((field) => {
        const {value, picked} = this.#cell(item, field);
        return {key: item.key, field, value, seen: item.cells[field].value, picked};
      }));
  }

  onKey(event) {
    const isTaken = event.target.closest?.("input:not([type=checkbox]), select, dialog") || (event.key === "Enter" && event.target.closest?.("button, a") && event.view === window);
    if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    const {fields} = this.#data;
    const step = (by) => this.#choose(fields.at((fields.indexOf(this.#field) + by) % fields.length));
    const digits = Object.fromEntries(fields.slice(0, 9).map((name, index) => [index + 1, () => this.#choose(name)]));
    const keys = {...digits, j: () => step(1), k: () => step(-1), x: () => this.#set(NOT_THERE), ...this.#options.keys};
    const action = keys[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }

  #cell(item, field) {
    return this.#changed.get(item.cells[field]) ?? item.cells[field];
  }

  #choose(field) {
    this.#field = field;
    this.#draw();
  }

  async #pick(pick) {
    const field = this.#field;
    this.#item = this.#data.items.find(({extent}) => extent[0] <= pick.start && pick.start < extent[1]) ?? this.#item;
    const item = this.#item;
    this.#set(await this.#options.pick(item, {...pick, field, current: this.#cell(item, field).value}), item, field);
  }

  #set(cell, item = this.#item, field = this.#field) {
    const original = item.cells[field];
    if (textOf(cell.value) === textOf(original.value)) this.#changed.delete(original);
    else this.#changed.set(original, cell);
    this.#draw();
    this.#options.onChange?.();
  }

  #draw() {
    const {fields, items} = this.#data;
    // The chosen row comes first, since that is where the frame scrolls to.
    const rows = [this.#item, ...items.filter((item) => item !== this.#item)];
    this.#view.highlight(fields.map((name) => ({name, places: rows.flatMap((item) => this.#cell(item, name).places)})));
    this.#view.reveal(this.#field, this.#cell(this.#item, this.#field).places.length);
    this.#drawFields();
  }

  #drawFields() {
    this.#fields.replaceChildren(this.#data.is_list ? this.#rowChooser() : "", ...this.#data.fields.map((name, index) => this.#fieldView(name, index)));
    this.#fields.querySelector(".chosen").scrollIntoView({block: "nearest"});
  }

  #rowChooser() {
    const {fields, items} = this.#data;
    const options = items.map((item, index) =>
      new Option(`Row ${index + 1} of ${items.length}: ${textOf(item.cells[fields[0]].value).slice(0, 40)}`, index, false, item === this.#item));
    const onchange = ({target}) => {
      this.#item = items[target.value];
      this.#draw();
    };
    return make("select", {ariaLabel: "Row", onchange}, options);
  }

  #fieldView(name, index) {
    const original = this.#item.cells[name], cell = this.#cell(this.#item, name);
    const swatch = make("kbd.swatch", {ariaHidden: "true"}, index < 9 && index + 1);
    swatch.style.background = colourOf(index);
    const source = cell !== original ? "changed" : READERS[cell.by] ?? (cell.confidence == null ? "" : `${percent(cell.confidence)} sure`);
    const summary = make("button.summary", {type: "button", onclick: () => this.#choose(name)},
      swatch, make("b", name), make("small", source), cell !== original && textOf(original.value) && make("del", valueView(original.value)), valueView(cell.value));
    const isChosen = name === this.#field;
    return make(isChosen ? "div.field.chosen" : "div.field", {role: "group", ariaLabel: name}, summary, isChosen && this.#tools(name, cell, original));
  }

  #tools(name, cell, original) {
    const others = (this.#alternatives[name] ?? []).filter(({value}) => textOf(value) !== textOf(cell.value));
    const offer = (other) => make("button.alternative", {type: "button", onclick: () => this.#set(other)}, valueView(other.value), make("small", percent(other.confidence)));
    const typed = make("input", {placeholder: "Click it on the page, or type it", ariaLabel: `Type the ${name}`});
    typed.onkeydown = ({key}) => key === "Enter" && typed.value.trim() && this.#pick({typed: typed.value.trim()});
    return make("div.tools", typed,
      others.length > 0 && make("small", "The model's next best"), others.map(offer),
      make("div.actions", button("Not on this page", () => this.#set(NOT_THERE), {key: "X"}), cell !== original && button("Reset", () => this.#set(original))));
  }
}
