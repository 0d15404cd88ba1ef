// Shows a token's candidates. Its data is written by storage/page/tokens.py, and goes into the page only as text.
"use strict";

const MILLION = 1e6; // Probabilities are whole millionths.
const GAP = 8;
const byId = (id) => document.getElementById(id);
const card = byId("card");
const replies = new Map();
let current = null; // The reply and the index of the token on the card.

// A reply's data, and the cell of each of its tokens. The tokens that make one character share a cell.
function replyOf(cell) {
  const article = cell.closest("article");
  if (!replies.has(article)) {
    const cells = [...article.querySelectorAll(".tokens span")].flatMap((one) => Array(tokensIn(one)).fill(one));
    replies.set(article, { cells, ...JSON.parse(article.querySelector("script").textContent) });
  }
  return replies.get(article);
}

function tokensIn(cell) {
  return Number(cell.dataset.tokens ?? 1);
}

function cellAt(event) {
  return event.target.closest?.("main .tokens span");
}

// Never rounds a possible token to 0%, or an uncertain one to 100%.
function percent(millionths) {
  if (millionths <= 0) return "–";
  if (millionths >= MILLION) return "100%";
  if (millionths < 50) return "<0.01%";
  if (millionths >= 999500) return ">99.9%";
  const small = millionths < 10000;
  return `${small ? (Math.round(millionths / 100) / 100).toFixed(2) : (Math.round(millionths / 1000) / 10).toFixed(1)}%`;
}

function grouped(count) {
  return count.toLocaleString("en");
}

function addRow(label, model, sampled) {
  const row = byId("rows").insertRow();
  const name = document.createElement("bdi");
  name.textContent = label;
  row.insertCell().append(name);
  const bars = row.insertCell();
  bars.className = "bars";
  for (const share of [model, sampled]) {
    const bar = bars.appendChild(document.createElement("div"));
    bar.style.width = share ? `max(1px, ${(100 * share) / MILLION}%)` : "0";
    row.insertCell().textContent = percent(share);
  }
  row.classList.toggle("cut", !sampled);
  return row;
}

function fill(reply, index) {
  const { texts, steps, cells } = reply;
  const [rows, rest, [chosen, id, rank], [cut, kept, vocabulary], entropy, note] = steps[index];
  const shared = tokensIn(cells[index]);
  const part = shared > 1 ? ` · part ${index - cells.indexOf(cells[index]) + 1} of ${shared}` : "";
  byId("place").textContent = `Token ${grouped(index + 1)} of ${grouped(steps.length)}`;
  byId("token").textContent = `ID ${id} · rank ${grouped(rank)}${part}`;
  byId("note").textContent = texts[note];
  byId("note").hidden = !texts[note];
  byId("rows").replaceChildren();
  rows.forEach(([label, model, sampled], place) => {
    addRow(texts[label], model, sampled).classList.toggle("chosen", place === chosen);
  });
  if (vocabulary > rows.length) addRow(`${grouped(vocabulary - rows.length)} others`, ...rest).classList.add("rest");
  const sampler = texts[cut] ? `${texts[cut]} keeps ${grouped(kept)} of ${grouped(vocabulary)}` : "nothing is cut";
  byId("sampler").textContent = `Entropy ${entropy.toFixed(2)} bits; ${sampler}`;
}

function clamp(value, low, high) {
  return Math.max(Math.min(value, high), low);
}

// Under the token, or over it, or else beside it. On a phone with room for none of these, the page scrolls.
function place(cell) {
  // A token's space can stay behind at the end of the line before.
  const [box] = [...cell.getClientRects()].sort((one, other) => other.width - one.width);
  if (!box) return hide(); // Its reasoning has been folded away.
  const { clientWidth, clientHeight } = document.documentElement;
  const [lastLeft, lastTop] = [clientWidth - card.offsetWidth - GAP, clientHeight - card.offsetHeight - GAP];
  const [under, over] = [box.bottom + GAP, box.top - GAP - card.offsetHeight];
  const beside = [box.right + GAP, box.left - GAP - card.offsetWidth].find((left) => left >= 0 && left <= lastLeft);
  let [left, top] = [clamp(box.left - 3 * GAP, GAP, lastLeft), under];
  if (under > lastTop && over >= 0) top = over;
  else if (under > lastTop && beside !== undefined) [left, top] = [beside, clamp(box.top, GAP, lastTop)];
  card.style.left = `${left + scrollX}px`;
  card.style.top = `${top + scrollY}px`;
  if (top > lastTop && card.classList.contains("pinned")) scrollBy(0, clamp(top - lastTop, 0, box.top - GAP));
}

function show(reply, index, pinned) {
  const cell = reply.cells[index];
  if (!pinned && current?.reply === reply && current.index === index) return;
  hide();
  current = { reply, index };
  cell.classList.add("current");
  cell.setAttribute("aria-describedby", "card");
  fill(reply, index);
  card.hidden = false;
  card.classList.toggle("pinned", pinned);
  place(cell);
}

function hide() {
  const cell = current?.reply.cells[current.index];
  cell?.classList.remove("current");
  cell?.removeAttribute("aria-describedby");
  current = null;
  card.hidden = true;
  card.classList.remove("pinned");
}

// Where tokens share a cell, each has a strip of it.
function showAtPointer(cell, event, pinned) {
  const reply = replyOf(cell);
  const box = cell.getBoundingClientRect();
  const strip = Math.floor(((event.clientX - box.left) / (box.width || 1)) * tokensIn(cell));
  show(reply, reply.cells.indexOf(cell) + clamp(strip, 0, tokensIn(cell) - 1), pinned);
}

function moveTo(reply, index) {
  const cell = reply.cells[index];
  if (!cell) return;
  cell.closest("details")?.setAttribute("open", "");
  cell.focus();
  show(reply, index, true);
}

document.addEventListener("pointermove", (event) => {
  if (event.pointerType === "touch" || card.classList.contains("pinned")) return;
  const cell = cellAt(event);
  if (cell && !event.buttons) showAtPointer(cell, event, false);
  else if (!event.target.closest?.("main .tokens") || event.buttons) hide();
});

document.addEventListener("click", (event) => {
  const cell = cellAt(event);
  if (card.contains(event.target)) return;
  if (cell && getSelection().isCollapsed) showAtPointer(cell, event, true);
  else hide();
});

document.addEventListener("focusin", (event) => {
  const cell = cellAt(event);
  if (!cell) {
    if (!card.contains(event.target)) hide();
  } else if (cell.matches(":focus-visible")) {
    cell.scrollIntoView({ block: "nearest" });
    show(replyOf(cell), replyOf(cell).cells.indexOf(cell), true);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") hide();
  const cell = cellAt(event);
  if (!cell || event.altKey || event.ctrlKey || event.metaKey) return;
  const reply = replyOf(cell);
  const index = current?.reply === reply ? current.index : reply.cells.indexOf(cell);
  const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: reply.cells.length - 1 }[event.key];
  if (target !== undefined) {
    event.preventDefault();
    moveTo(reply, target);
  }
});

byId("previous").addEventListener("click", () => moveTo(current.reply, current.index - 1));
byId("next").addEventListener("click", () => moveTo(current.reply, current.index + 1));
new ResizeObserver(() => current && place(current.reply.cells[current.index])).observe(document.body);
for (const cell of document.querySelectorAll("main .tokens span")) cell.tabIndex = 0;
