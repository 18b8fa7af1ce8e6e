// @ts-check
"use strict";
// The pages: the whole project, a table, a column and a load.

/** More boxes than this are not drawn unasked. */
const READABLE = 240;
const NEARBY = 60;

/** @type {(tags: string[]) => HTMLElement[]} */
const badges = (tags) => tags.map((tag) => html("span", { class: `badge ${tag === "key" ? "key" : ""}` }, [tag]));

/** @type {(kind: string, name: string, tags: string[], doc: string, place: Child) => HTMLElement} */
const heading = (kind, name, tags, doc, place) =>
  html("header", {}, [
    html("p", { class: "place" }, [html("span", { class: `kind ${kind}` }, [kind]), place]),
    html("h1", {}, [name, ...badges(tags)]),
    doc && html("p", { class: "doc" }, [doc]),
  ]);

/** @type {(headers: string[], rows: Child[][][]) => HTMLElement} */
const grid = (headers, rows) =>
  html("table", {}, [
    html("thead", {}, [html("tr", {}, headers.map((text) => html("th", {}, [text])))]),
    html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))))),
  ]);

/** @type {(columns: Item[], limit: number, own: Item) => Child[]} */
const columnLinks = (columns, limit, own) => [
  ...columns.slice(0, limit).map((column) =>
    html("a", { href: column.href, class: "ref" }, [html("span", {}, [column.note + "."]), column.label]),
  ),
  columns.length > limit && link(own, `and ${columns.length - limit} more`),
];

/** @type {(own: Item) => Child[]} */
function neighbourhood(own) {
  const { items, isCut } = around([own], NEARBY);
  const all = html("a", { href: "#/around/" + own.href.slice(2) }, ["Show all"]);
  return [graph(items, [own], false), isCut && html("p", { class: "hint" }, [`The nearest ${NEARBY} are drawn. `, all])];
}

/** One box for each schema, and an arrow wherever a load crosses from one to another. */
function schemaItems() {
  const schemas = new Map();
  for (const { schema } of project.tables) {
    if (schemas.has(schema)) continue;
    const tables = project.tables.filter((table) => table.schema === schema);
    const kind = tables.some((table) => table.role === "target") ? "target" : "source";
    schemas.set(schema, item(schema || "(no schema)", counted(tables.length, "table"), kind, address("schema", schema), ""));
  }
  /** @type {(table: number) => Item} */
  const schemaOf = (table) => schemas.get(project.tables[table].schema);
  for (const load of project.loads) {
    for (const output of load.outputs) for (const read of load.reads) connect(schemaOf(read), schemaOf(output.table));
  }
  return [...schemas.values()];
}

/** @type {(title: string, hint: Child[], items: Item[], focus: Item[]) => Child[]} */
function graphPage(title, hint, items, focus) {
  return [
    html("header", {}, [html("h1", {}, [title]), html("p", { class: "place" }, [...hint, legend(["source", "load", "target"])])]),
    graph(items, focus, true),
  ];
}

/** @type {(drawsAll: boolean) => Child[]} */
function overviewPage(drawsAll) {
  const items = [...tableItems, ...loadItems];
  const sizes = `${counted(loadItems.length, "load")}, ${counted(tableItems.length, "table")}. `;
  if (drawsAll || items.length <= READABLE) {
    return graphPage(project.title, [sizes, "Drag to move; Ctrl and the wheel zoom."], items, []);
  }
  const hint = [sizes, "Pick a schema, search, or ", html("a", { href: "#/all" }, ["draw everything"]), "."];
  return graphPage(project.title, [html("span", {}, hint)], schemaItems(), []);
}

/** @type {(title: string, matches: Item[]) => Child[]} */
function matchesPage(title, matches) {
  const shown = matches.slice(0, READABLE / 4);
  const hint = matches.length > shown.length ? `The first ${shown.length} of ${matches.length} are drawn. Search to narrow them.` : "";
  return graphPage(title, [hint || `${matches.length} found`], around(shown, 2 * READABLE, 2).items, shown);
}

/** @type {(id: number) => Child[]} */
function tablePage(id) {
  const table = project.tables[id];
  const rows = table.columns.map((column, position) => {
    const own = columnItems[id][position];
    return [
      [link(own), ...badges(column.tags), column.doc && html("p", { class: "doc" }, [column.doc])],
      [html("code", {}, [column.type])],
      columnLinks(own.before, 4, own),
      columnLinks(own.after, 4, own),
    ];
  });
  return [
    heading(table.role, table.name, table.tags, table.doc, table.place),
    ...neighbourhood(tableItems[id]),
    html("h2", {}, ["Columns"]),
    grid(["Column", "Type", "Comes from", "Feeds"], rows),
  ];
}

/** @type {(id: number, position: number) => Child[]} */
function columnPage(id, position) {
  const column = project.tables[id].columns[position];
  /** @type {[Child[][][], Child[][][]]} */
  const [writes, reads] = [[], []];
  project.loads.forEach((load, index) => {
    for (const output of load.outputs) {
      for (const mapping of output.mappings) {
        const target = columnItems[output.table][mapping.column];
        const row = () => [[link(loadItems[index])], columnLinks([target], 1, target), [html("code", {}, [mapping.rule])]];
        if (output.table === id && mapping.column === position) writes.push(row());
        if (mapping.from.some(([table, from]) => table === id && from === position)) reads.push(row());
      }
    }
  });
  /** @type {(title: string, rows: Child[][][]) => Child[]} */
  const section = (title, rows) => (rows.length > 0 ? [html("h2", {}, [title]), grid(["Load", "Column", "Rule"], rows)] : []);
  return [
    heading("column", column.name, [column.type, ...column.tags], column.doc, link(tableItems[id])),
    ...neighbourhood(columnItems[id][position]),
    ...section("Written by", writes),
    ...section("Read by", reads),
  ];
}

/** @type {(id: number) => Child[]} */
function loadPage(id) {
  const load = project.loads[id];
  /** @type {(output: Output) => Child[]} */
  const mappings = (output) => {
    const rows = output.mappings.map((mapping) => {
      const own = columnItems[output.table][mapping.column];
      const from = mapping.from.map(([table, column]) => columnItems[table][column]);
      return [[link(own)], [html("code", {}, [mapping.rule])], columnLinks(from, 6, own)];
    });
    return [html("h2", {}, ["Into ", link(tableItems[output.table])]), grid(["Column", "Rule", "Comes from"], rows)];
  };
  return [
    heading("load", load.name, [loadItems[id].note], load.doc, load.place),
    ...neighbourhood(loadItems[id]),
    ...load.outputs.filter((output) => output.mappings.length > 0).flatMap(mappings),
    stepsSection(id),
  ];
}
