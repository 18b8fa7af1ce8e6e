// @ts-check
"use strict";
// Places a graph's boxes in columns from left to right, so that few arrows cross and none runs through a box.

/**
 * A box or, with no item, a point that a long arrow passes through.
 * @typedef {{item?: Item, x: number, y: number, width: number, height: number, rank: number, before: Box[], after: Box[]}} Box
 * @typedef {{boxes: Box[], arrows: Box[][], width: number, height: number}} Drawing
 */

const BOX_HEIGHT = 46;
const COLUMN_GAP = 56;
const ROW_GAP = 12;
const PART_GAP = 34;

/**
 * @param {Item[]} items
 * @param {(item: Item) => number} widthOf
 * @param {number} aspect The width that is wanted for each unit of height.
 * @returns {Drawing}
 */
function layOut(items, widthOf, aspect) {
  const parts = connectedParts(items).map((part) => layOutPart(part, widthOf));
  parts.sort((a, b) => b.boxes.length - a.boxes.length);
  const area = parts.reduce((sum, part) => sum + (part.width + 2 * PART_GAP) * (part.height + PART_GAP), 0);
  const tallest = Math.max(Math.sqrt(area / aspect), 760, ...parts.map((part) => part.height));
  let [left, top, width, height] = [0, 0, 0, 0];
  for (const part of parts) {
    if (top + part.height > tallest) [left, top] = [width + 2 * PART_GAP, 0];
    for (const box of part.boxes) [box.x, box.y] = [box.x + left, box.y + top];
    [width, height] = [Math.max(width, left + part.width), Math.max(height, top + part.height)];
    top += part.height + PART_GAP;
  }
  return { boxes: parts.flatMap((part) => part.boxes), arrows: parts.flatMap((part) => part.arrows), width, height };
}

/** @type {(items: Item[]) => Item[][]} */
function connectedParts(items) {
  const left = new Set(items);
  const parts = [];
  for (const first of items) {
    if (!left.delete(first)) continue;
    const part = [first];
    for (const member of part) {
      for (const next of [...member.before, ...member.after]) if (left.delete(next)) part.push(next);
    }
    parts.push(part);
  }
  return parts;
}

/**
 * Orders boxes so that arrows point forward. Of a cycle, one arrow is left to point back.
 * @type {(boxes: Map<Item, Box>) => Item[]}
 */
function forwardOrder(boxes) {
  const waiting = new Map([...boxes.keys()].map((own) => [own, own.before.filter((from) => boxes.has(from)).length]));
  const order = [...waiting.keys()].filter((own) => waiting.get(own) === 0);
  order.forEach((own) => waiting.delete(own));
  for (let done = 0; done < boxes.size; done++) {
    if (done === order.length) {
      const [stuck] = waiting.keys();
      waiting.delete(stuck);
      order.push(stuck);
    }
    for (const next of order[done].after) {
      const count = waiting.get(next);
      if (count === 1 && waiting.delete(next)) order.push(next);
      else if (count) waiting.set(next, count - 1);
    }
  }
  return order;
}

/** @type {(items: Item[], widthOf: (item: Item) => number) => Drawing} */
function layOutPart(items, widthOf) {
  /** @type {(rank: number, own?: Item) => Box} */
  const newBox = (rank, own) => {
    const [width, height] = own ? [widthOf(own), BOX_HEIGHT] : [0, 0];
    return { item: own, x: 0, y: 0, width, height, rank, before: [], after: [] };
  };
  const byItem = new Map(items.map((own) => [own, newBox(0, own)]));
  /** @type {(items: Item[]) => Box[]} */
  const boxesOf = (some) => some.flatMap((own) => byItem.get(own) ?? []);
  const boxes = boxesOf(forwardOrder(byItem));
  const position = new Map(boxes.map((box, index) => [box, index]));
  /** @type {(box: Box) => Box[]} */
  const later = (box) => boxesOf(box.item?.after ?? []).filter((to) => Number(position.get(to)) > Number(position.get(box)));
  for (const box of boxes) for (const to of later(box)) to.rank = Math.max(to.rank, box.rank + 1);
  // A box stands as near as it can to what it feeds.
  for (const box of [...boxes].reverse()) {
    const ranks = later(box).map((to) => to.rank);
    if (ranks.length > 0) box.rank = ranks.reduce((a, b) => Math.min(a, b)) - 1;
  }

  const arrows = [];
  for (const from of [...boxes]) {
    // The long arrows of one box share their way, as far as each goes.
    const way = [from];
    for (const to of boxesOf(from.item?.after ?? [])) {
      while (from.rank + way.length < to.rank) {
        const point = newBox(from.rank + way.length);
        tie(way[way.length - 1], point);
        way.push(point);
        boxes.push(point);
      }
      const own = way.slice(0, Math.max(1, to.rank - from.rank));
      if (to.rank > from.rank) tie(own[own.length - 1], to);
      arrows.push([...own, to]);
    }
  }

  /** @type {Box[][]} */
  const ranked = [];
  for (const box of boxes) (ranked[box.rank] ??= []).push(box);
  const columns = ranked.filter(Boolean);
  let width = -COLUMN_GAP;
  for (const column of columns) {
    const widest = column.reduce((most, box) => Math.max(most, box.width), 0);
    for (const box of column) [box.x, box.width] = [width + COLUMN_GAP, widest];
    width += COLUMN_GAP + widest;
    stack(column, []);
  }
  for (let round = 0; round < 4; round++) {
    for (const column of [...columns].reverse()) stack(column, ["after"]);
    for (const column of columns) stack(column, ["before"]);
  }
  for (const column of [...columns].reverse()) stack(column, ["before", "after"]);
  const top = boxes.reduce((least, box) => Math.min(least, box.y - box.height / 2), Infinity);
  for (const box of boxes) box.y -= top;
  return { boxes, arrows, width, height: boxes.reduce((most, box) => Math.max(most, box.y + box.height / 2), 0) };
}

/** @type {(from: Box, to: Box) => void} */
function tie(from, to) {
  from.after.push(to);
  to.before.push(from);
}

/**
 * Moves each box of a column as near to the middle of its neighbours as it can be without an overlap.
 * @type {(column: Box[], sides: ("before" | "after")[]) => void}
 */
function stack(column, sides) {
  for (const box of column) {
    const neighbours = sides.flatMap((side) => box[side]);
    if (neighbours.length > 0) box.y = neighbours.reduce((sum, other) => sum + other.y, 0) / neighbours.length;
  }
  column.sort((a, b) => a.y - b.y);
  // Boxes that would collide move as one block, to the mean of their wishes.
  let offset = 0;
  const offsets = column.map((box) => (offset += box.height + ROW_GAP) - box.height / 2);
  /** @type {{start: number, count: number, sum: number}[]} */
  const blocks = [];
  column.forEach((box, start) => {
    let block = { start, count: 1, sum: box.y - offsets[start] };
    for (let last; (last = blocks.at(-1)) && last.sum / last.count >= block.sum / block.count; blocks.pop()) {
      block = { start: last.start, count: last.count + block.count, sum: last.sum + block.sum };
    }
    blocks.push(block);
  });
  for (const { start, count, sum } of blocks) {
    for (let index = start; index < start + count; index++) column[index].y = sum / count + offsets[index];
  }
}
