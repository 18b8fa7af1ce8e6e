// @ts-check
"use strict";
// The project's data, and the one way that pages make elements. A project's text only ever becomes a text node.

/**
 * @typedef {[table: number, column: number]} Ref
 * @typedef {{name: string, type: string, doc: string, tags: string[]}} Column
 * @typedef {{name: string, schema: string, doc: string, role: string, tags: string[], place: string, columns: Column[]}} Table
 * @typedef {{column: number, rule: string, from: Ref[]}} Mapping
 * @typedef {{table: number, strategy: string, mappings: Mapping[]}} Output
 * @typedef {{name: string, doc: string, place: string, reads: number[], outputs: Output[]}} Load
 * @typedef {{title: string, dialects: string[], loadsPerFile: number, tables: Table[], loads: Load[]}} Project
 * @typedef {Node | string | false | null | undefined} Child
 */

/** @type {Project} */
const project = /** @type {any} */ (window).etlcProject;

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes?: Record<string, string | number>, children?: Child[]) => HTMLElement} */
const html = (tag, attributes = {}, children = []) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Record<string, string | number>, children?: Child[]) => SVGElement} */
const svg = (tag, attributes = {}, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(...parts: string[]) => string} */
const address = (...parts) => "#/" + parts.map(encodeURIComponent).join("/");

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Something that has a page, and a box in a graph.
 * @typedef {{label: string, note: string, kind: string, href: string, words: string, before: Item[], after: Item[]}} Item
 * @type {(label: string, note: string, kind: string, href: string, doc: string) => Item}
 */
const item = (label, note, kind, href, doc) => ({
  label,
  note,
  kind,
  href,
  words: `${label} ${doc}`.toLowerCase(),
  before: [],
  after: [],
});

/** @type {(from: Item, to: Item) => void} */
function connect(from, to) {
  if (from === to || to.before.includes(from)) return;
  from.after.push(to);
  to.before.push(from);
}

const tableItems = project.tables.map((table) =>
  item(table.name, [table.role, ...table.tags].join(" · "), table.role, address("table", table.name), table.doc),
);

const columnItems = project.tables.map((table) =>
  table.columns.map((column) =>
    item(column.name, table.name, table.role, address("column", table.name, column.name), column.doc),
  ),
);

const loadItems = project.loads.map((load) => {
  const strategies = [...new Set(load.outputs.map((output) => output.strategy))].join(", ");
  const own = item(load.name, strategies, "load", address("load", load.name), `${load.doc} ${strategies}`);
  const writes = load.outputs.map((output) => output.table);
  for (const table of load.reads) if (!writes.includes(table)) connect(tableItems[table], own);
  for (const output of load.outputs) {
    connect(own, tableItems[output.table]);
    for (const mapping of output.mappings) {
      for (const [table, column] of mapping.from) {
        connect(columnItems[table][column], columnItems[output.table][mapping.column]);
      }
    }
  }
  return own;
});

/**
 * All that lies up or down the stream of `starts`, nearest first, until there are `limit`.
 * @type {(starts: Item[], limit: number, depth?: number) => {items: Item[], isCut: boolean}}
 */
function around(starts, limit, depth = Infinity) {
  const found = new Set(starts.slice(0, limit));
  let isCut = starts.length > limit;
  /** @type {(items: Item[], way: "before" | "after") => Item[]} */
  const step = (items, way) =>
    items
      .flatMap((from) => from[way])
      .filter((next) => {
        if (found.has(next)) return false;
        isCut ||= found.size >= limit;
        return !isCut && found.add(next);
      });
  let [up, down] = [[...found], [...found]];
  for (let level = 0; level < depth && up.length + down.length > 0; level++) {
    [up, down] = [step(up, "before"), step(down, "after")];
  }
  return { items: [...found], isCut };
}

/** @type {(to: Item, text?: string) => HTMLElement} */
const link = (to, text = to.label) => html("a", { href: to.href }, [text]);

/** @type {(kinds: string[]) => HTMLElement} */
const legend = (kinds) => html("span", { class: "legend" }, kinds.map((kind) => html("span", { class: `kind ${kind}` }, [kind])));
