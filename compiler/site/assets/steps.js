// @ts-check
"use strict";
// A load's flow diagram beside its SQL. The SQL is in files of its own, which are read when a page needs them.

/**
 * @typedef {{kind: string, title: string, refusals: string[], sql: string}} Step
 * @typedef {{source: string, summary: string[], scripts: Step[][]}} Detail
 */

/** @type {Record<number, Detail[]>} */
const details = (/** @type {any} */ (window).etlcDetails = {});

/** @type {(load: number, use: (detail: Detail) => void) => void} */
function withDetail(load, use) {
  const file = Math.floor(load / project.loadsPerFile);
  const deliver = () => use(details[file][load % project.loadsPerFile]);
  if (details[file]) return deliver();
  // A script, unlike `fetch`, can be read from a page that was opened from disk.
  document.head.appendChild(html("script", { src: `etlc/loads-${file}.js` })).addEventListener("load", deliver);
}

const KEYWORDS =
  "all and as begin between by case cast check commit create cross declare delete distinct do drop else end except " +
  "exists from full group having if in index inner insert into is join left like limit load lock map matched merge " +
  "not null on or order over partition select set strategy table temp temporary then truncate union update using " +
  "values when where with";
const TOKEN = new RegExp(`(--.*)|('[^']*')|"[^"]*"|\`[^\`]*\`|(?<![.\\w])(${KEYWORDS.replaceAll(" ", "|")})\\b`, "gi");

/** @type {(text: string) => HTMLElement} */
function code(text) {
  const block = html("pre");
  let end = 0;
  for (const match of text.matchAll(TOKEN)) {
    const kind = match[1] ? "comment" : match[2] ? "string" : match[3] && "keyword";
    if (!kind) continue;
    block.append(text.slice(end, match.index), html("span", { class: kind }, [match[0]]));
    end = match.index + match[0].length;
  }
  block.append(text.slice(end));
  return block;
}

/** @type {(steps: Step[]) => HTMLElement} */
function flow(steps) {
  const blocks = steps.map((step) => html("div", { class: step.kind }, [html("h3", {}, [step.title]), code(step.sql)]));
  const boxes = steps.map((step, index) => {
    const box = button(step.title, "Go to this step's SQL", () => blocks[index].scrollIntoView());
    const refusals = step.refusals.map((refusal) => html("code", {}, [refusal]));
    return html("li", { class: step.kind }, [fill(box, { class: "step" }, refusals)]);
  });
  const diagram = html("ol", {}, boxes);
  // The step whose SQL is at the top of the window stands out in the diagram.
  const follow = new IntersectionObserver(
    (entries) => {
      const top = entries.find((entry) => entry.isIntersecting)?.target;
      const current = boxes[blocks.findIndex((block) => block === top)];
      if (!current) return;
      for (const box of boxes) box.classList.toggle("current", box === current);
      diagram.scrollTop = current.offsetTop - diagram.clientHeight / 2;
    },
    { rootMargin: "-4% 0px -95% 0px" },
  );
  blocks.forEach((block) => follow.observe(block));
  return html("div", { class: "flow" }, [diagram, html("div", {}, blocks)]);
}

let dialect = 0;

/** @type {(load: number) => HTMLElement} */
function stepsSection(load) {
  const section = html("section");
  /** @type {(detail: Detail) => void} */
  const draw = (detail) => {
    const tabs = project.dialects.map((name, index) => {
      const tab = button(name, `Show the SQL for ${name}`, () => {
        dialect = index;
        draw(detail);
      });
      return fill(tab, { "aria-pressed": String(index === dialect) }, []);
    });
    section.replaceChildren(
      html("h2", {}, ["Declaration"]),
      code(detail.source),
      html("ul", {}, detail.summary.map((sentence) => html("li", {}, [sentence]))),
      html("h2", {}, ["Steps", html("span", { class: "tabs" }, tabs), legend(["stage", "guard", "write"])]),
      flow(detail.scripts[dialect]),
    );
  };
  withDetail(load, draw);
  return section;
}
