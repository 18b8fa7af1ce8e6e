// @ts-check
"use strict";
// The index at the side, the search, and which page an address shows.

const [home, index, page] = ["home", "index", "page"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const LISTED = 100;
const collator = new Intl.Collator(undefined, { numeric: true });

/** @type {(items: Item[], query: string) => Item[]} */
function matching(items, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  /** @type {(own: Item) => number} */
  const rank = (own) => (own.label.toLowerCase() === words[0] ? 0 : own.label.toLowerCase().includes(words[0]) ? 1 : 2);
  const found = items.filter((own) => words.every((word) => own.words.includes(word)));
  return found.sort((a, b) => rank(a) - rank(b) || collator.compare(a.label, b.label));
}

/** @type {(title: string, items: Item[], withNotes: boolean) => Child} */
function group(title, items, withNotes) {
  /** @type {(own: Item) => HTMLElement} */
  const entry = (own) =>
    html("a", { href: own.href, class: own.kind }, [own.label, withNotes && html("small", {}, [own.note])]);
  const list = html("div", {}, items.slice(0, LISTED).map(entry));
  if (items.length > LISTED) {
    const more = button(`Show all ${items.length}`, "", () => more.replaceWith(html("div", {}, items.slice(LISTED).map(entry))));
    list.append(more);
  }
  const summary = html("summary", {}, [title, html("span", {}, [items.length.toLocaleString("en")])]);
  return items.length > 0 && html("details", { open: "" }, [summary, list]);
}

function drawIndex() {
  const query = search.value.trim();
  const tables = matching(tableItems, query);
  index.replaceChildren();
  fill(index, {}, [
    group("Loads", matching(loadItems, query), false),
    group("Targets", tables.filter((table) => table.kind === "target"), false),
    group("Sources", tables.filter((table) => table.kind === "source"), false),
    query && group("Columns", matching(columnItems.flat(), query), true),
  ]);
}

/** @type {(kind: string, name: string, column: string) => [Item, () => Child[]] | undefined} */
function find(kind, name, column) {
  const load = project.loads.findIndex((own) => own.name === name);
  const table = project.tables.findIndex((own) => own.name === name);
  const position = project.tables[table]?.columns.findIndex((own) => own.name === column) ?? -1;
  if (kind === "load" && load >= 0) return [loadItems[load], () => loadPage(load)];
  if (kind === "table" && table >= 0) return [tableItems[table], () => tablePage(table)];
  if (kind === "column" && position >= 0) return [columnItems[table][position], () => columnPage(table, position)];
}

/** @type {(parts: string[]) => Child[]} */
function pageAt([kind = "", name = "", ...rest]) {
  if (kind === "" || kind === "all") return overviewPage(kind === "all");
  if (kind === "schema") return matchesPage(name, tableItems.filter((_, id) => project.tables[id].schema === name));
  if (kind === "search") {
    const found = matching([...loadItems, ...tableItems], name);
    return matchesPage(`“${name}”`, found.length > 0 ? found : matching(columnItems.flat(), name));
  }
  const [own, draw] = (kind === "around" ? find(name, rest[0], rest[1]) : find(kind, name, rest[0])) ?? [];
  if (!own || !draw) return [heading("missing", name, [], "The project has nothing of this name.", null)];
  return kind === "around" ? graphPage(own.label, ["All that it comes from and feeds."], around([own], Infinity).items, [own]) : draw();
}

/** @type {(text: string) => string} */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function drawPage() {
  const parts = location.hash.slice(2).split("/").map(decoded);
  if (parts[0] === "search" && search.value.trim() !== parts[1]) {
    search.value = parts[1] ?? "";
    drawIndex();
  }
  page.replaceChildren();
  fill(page, {}, pageAt(parts)).scrollTo(0, 0);
  document.title = [parts.slice(1).join("."), project.title].filter(Boolean).join(" · ");
  for (const entry of index.querySelectorAll("a")) entry.classList.toggle("current", entry.hash === location.hash);
}

let typing = 0;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    const query = search.value.trim();
    const hash = query ? address("search", query) : "#/";
    drawIndex();
    // One search is one entry in the browser's history.
    if (location.hash.startsWith("#/search/")) location.replace(hash);
    else location.hash = hash;
  }, 120);
});
search.addEventListener("keydown", (event) => event.key === "Enter" && index.querySelector("a")?.click());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.select();
});
addEventListener("hashchange", drawPage);
home.append(project.title);
drawIndex();
drawPage();
