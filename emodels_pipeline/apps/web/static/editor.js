// A saved page beside its fields. A click or a selection on the page sets the chosen field, and so does typing.

import {button, fill, make, percent, redraw, textOf, valueView} from "./common.js";
import {colourOf, PageView} from "./saved-page.js";

const READERS = {person: "set by a person", corrections: "from corrections", selector: "from the spider", import: "imported"};
const NOT_THERE = {value: null, places: []};

export class Editor {
  #data;
  #options;
  #item;
  #field;
  #view = new PageView({onPick: (pick) => this.#pick(pick), onKey: (event) => this.onKey(event)});
  #rows = make("select", {ariaLabel: "Row", onchange: () => this.#choose(this.#field, this.#data.items[this.#rows.value])});
  #cards = make("div.fields");
  #offers = make("div.offers");
  // Both are keyed by the cell as it was read. What was typed has not been looked up on the page yet.
  #changed = new Map();
  #typed = new Map();
  #picking = Promise.resolve();
  #alternatives = {};
  #showsUnused = false;
  #isShown = false;

  // `pick(item, pick)` returns a cell. `keys` are more actions, by key. `actions` go below the fields.
  constructor(data, options) {
    this.#options = options;
    this.#load(data, options.key);
    this.#field = this.#fields.find((name) => ` ${options.reasons?.[0]} `.includes(` ${name} `)) ?? this.#fields[0];
    const reasons = options.reasons?.length > 0 && make("p.reasons", options.reasons.slice(0, 3).join("; "));
    this.element = make("div.editor", make("aside", reasons, data.is_list && this.#rows, this.#cards, options.actions), this.#view.element);
  }

  async show() {
    await this.#view.show(this.#data.page, this.#data.url);
    this.#draw();
    this.#isShown = true;
  }

  // Shows the values as they are now, and keeps the person's changes to those that nobody else has changed.
  async reload(data) {
    const changed = new Map();
    for (const item of this.#data.items) {
      const now = data.items.find(({key}) => key === item.key)?.cells ?? {};
      for (const [name, cell] of Object.entries(item.cells)) {
        if (this.#changed.has(cell) && now[name] && textOf(now[name].value) === textOf(cell.value)) changed.set(now[name], this.#changed.get(cell));
      }
    }
    this.#changed = changed;
    this.#load(data, this.key);
    await this.show();
  }

  get key() {
    return this.#item.key;
  }

  get isChanged() {
    return this.#changed.size + this.#typed.size > 0;
  }

  set alternatives(byField) {
    this.#alternatives = byField;
    this.#drawOffers();
  }

  // Waits for the clicks that are being looked up, and looks up what was typed. It fails if that is not on the page.
  async settle() {
    await this.#picking;
    for (const item of this.#data.items) {
      for (const field of this.#data.fields.filter((name) => this.#typed.has(item.cells[name]))) {
        await this.#pick({typed: this.#typed.get(item.cells[field]).trim()}, item, field).catch((error) => {
          this.#choose(field, item);
          throw error;
        });
      }
    }
  }

  // Every value that the person saw, in the rows that were changed or else in all.
  edits() {
    const isEdited = (item) => !this.isChanged || this.#fields.some((name) => this.#changed.has(item.cells[name]));
    return this.#data.items.filter(isEdited).flatMap((item) =>
      this.#fields.filter((name) => !this.#isUnused(name) || this.#changed.has(item.cells[name])).map((field) => {
        const {value, picked} = this.#cell(item, field);
        return {key: item.key, field, value, seen: item.cells[field].value, picked};
      }));
  }

  onKey(event) {
    const {target, key} = event;
    const isTaken = target.closest?.("input:not([type=checkbox]), dialog") || (key === "Enter" && target.closest?.("button, a") && event.view === window);
    if (!this.#isShown || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    const fields = this.#fields;
    const step = (by) => this.#choose(fields.at((fields.indexOf(this.#field) + by) % fields.length));
    const moves = {j: () => step(1), k: () => step(-1), ...Object.fromEntries(fields.slice(0, 9).map((name, index) => [index + 1, () => this.#choose(name)]))};
    const actions = {x: () => this.#set(NOT_THERE), t: () => this.#cards.querySelector("input").focus(), ...this.#options.keys};
    const move = moves[key.toLowerCase()], action = actions[key.toLowerCase()];
    if (move || action) event.preventDefault();
    // A key that is held down acts once, or it would accept pages that nobody has seen.
    if (move || !event.repeat) (move ?? action)?.();
  }

  // The fields that no item has come last, and only on request.
  get #fields() {
    const {fields} = this.#data, used = fields.filter((name) => !this.#isUnused(name));
    return this.#showsUnused || !used.length ? [...used, ...fields.filter((name) => this.#isUnused(name))] : used;
  }

  #isUnused(name) {
    return this.#data.unused?.includes(name) && this.#data.unused.length < this.#data.fields.length;
  }

  #load(data, key) {
    this.#data = data;
    this.#item = data.items.find((item) => item.key === key) ?? data.items[0];
    const label = (item, index) => `Row ${index + 1} of ${data.items.length}: ${textOf(item.cells[this.#fields[0]].value).slice(0, 40)}`;
    fill(this.#rows, data.items.map((item, index) => new Option(label(item, index), index)));
  }

  #cell(item, field) {
    return this.#changed.get(item.cells[field]) ?? item.cells[field];
  }

  #choose(field, item = this.#item) {
    [this.#field, this.#item] = [field, item];
    this.#draw();
  }

  // A click in a list sets the row that it is in.
  #pick(pick, item = this.#data.items.find(({extent}) => extent[0] <= pick.start && pick.start < extent[1]) ?? this.#item, field = this.#field) {
    const done = this.#picking.then(async () => {
      const cell = await this.#options.pick(item, {...pick, field, current: this.#cell(item, field).value});
      this.#item = item;
      this.#set(cell, field);
    });
    this.#picking = done.catch(() => {});
    return done;
  }

  #set(cell, field = this.#field) {
    const original = this.#item.cells[field];
    this.#typed.delete(original);
    if (textOf(cell.value) === textOf(original.value)) this.#changed.delete(original);
    else this.#changed.set(original, cell);
    this.#draw();
  }

  #draw() {
    // The chosen row comes first, since that is where the frame scrolls to.
    const rows = [this.#item, ...this.#data.items.filter((item) => item !== this.#item)];
    this.#view.highlight(this.#fields.map((name) => ({name, places: rows.flatMap((item) => this.#cell(item, name).places)})));
    this.#view.reveal(this.#field, this.#cell(this.#item, this.#field).places.length);
    this.#rows.value = this.#data.items.indexOf(this.#item);
    const hidden = this.#data.fields.filter((name) => !this.#fields.includes(name));
    const showAll = () => {
      this.#showsUnused = true;
      this.#choose(hidden[0]);
    };
    const more = hidden.length > 0 && button(`Add a value that no item has: ${hidden.join(", ")}`, showAll, {kind: "plain.unused"});
    redraw(this.#cards, this.#fields.map((name, index) => this.#card(name, index)), more);
    this.#drawOffers();
    this.#cards.querySelector(".chosen").scrollIntoView({block: "nearest"});
    this.#options.onChange?.();
  }

  #card(name, index) {
    const original = this.#item.cells[name], cell = this.#cell(this.#item, name), typed = this.#typed.get(original);
    const isChosen = name === this.#field, isChanged = cell !== original || typed !== undefined;
    const swatch = make("kbd.swatch", {ariaHidden: "true"}, index < 9 && index + 1);
    swatch.style.background = colourOf(index);
    const source = isChanged ? "changed" : READERS[cell.by] ?? (cell.confidence == null ? "" : `${percent(cell.confidence)} confident`);
    const summary = make("button.summary", {type: "button", name: `field ${name}`, onclick: () => this.#choose(name)},
      swatch, make("b", name), make(isChanged ? "small.changed" : "small", source),
      isChanged && textOf(original.value) && make("del", valueView(original.value)), valueView(typed ?? cell.value));
    const actions = make("div.actions", button("Not on this page", () => this.#set(NOT_THERE), {key: "X"}), isChanged && button("Reset", () => this.#set(original)));
    const tools = isChosen && make("div.tools", this.#box(name, original), this.#offers, actions);
    return make(isChosen ? "div.field.chosen" : "div.field", {role: "group", ariaLabel: name}, summary, tools);
  }

  #box(name, original) {
    const oninput = () => {
      if (box.value.trim()) this.#typed.set(original, box.value);
      else this.#typed.delete(original);
      this.#options.onChange?.();
    };
    const onkeydown = async ({key, isComposing}) => {
      if (isComposing || !["Enter", "Escape"].includes(key)) return;
      if (key === "Escape") this.#typed.delete(original);
      else await this.settle();
      document.activeElement.blur();
      this.#draw();
    };
    const value = this.#typed.get(original) ?? "";
    const box = make("input", {name: `type ${name}`, value, placeholder: "Click it on the page, or type it (T)", ariaLabel: `Type the ${name}`, autocomplete: "off", oninput, onkeydown});
    return box;
  }

  #drawOffers() {
    const current = textOf(this.#cell(this.#item, this.#field).value);
    const others = (this.#alternatives[this.#field] ?? []).filter(({value}) => textOf(value) !== current);
    const offer = (other) => make("button.alternative", {type: "button", onclick: () => this.#set(other)}, valueView(other.value), make("small", percent(other.confidence)));
    fill(this.#offers, make("small", "The model's next best"), others.map(offer)).hidden = !others.length;
  }
}
