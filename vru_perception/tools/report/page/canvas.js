// Small tools for elements and canvases. Text from the drive only ever goes in as text.

const DIM = "#97a1b2";
const SELECTED = "#ffffff";
const FONT = "12px system-ui, sans-serif";

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
const known = (value, text) => (value === null ? "–" : text(value));
const figure = (value, unit) => known(value, () => `${value.toFixed(1)} ${unit}`);
const percent = (share) => known(share, (value) => `${Math.round(100 * value)}%`);
const spanText = ({ start, end }) => `${clockText(start)}–${clockText(end)}`;

function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

function clockText(timeS, digits = 1) {
  const rounded = Number(timeS.toFixed(digits));
  const seconds = (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
  return `${Math.floor(rounded / 60)}:${seconds}`;
}

/** Clears the canvas, and gives its context and size in CSS pixels. */
function fresh(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const size = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: FONT, lineJoin: "round", lineCap: "round", textBaseline: "middle" });
  return [pen, width, height];
}

/** Begins a path through x, y, x, y... */
function trace(pen, flat, scale = 1) {
  pen.beginPath();
  for (let i = 0; i < flat.length; i += 2) pen.lineTo(flat[i] * scale, flat[i + 1] * scale);
}

function fill(pen, colour, opacity = 1) {
  Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fill();
  pen.globalAlpha = 1;
}

function stroke(pen, colour, width, opacity = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity }).stroke();
  pen.globalAlpha = 1;
}

/** Places labels, the first given first, each moved up until it covers none before it. */
function drawLabels(pen, labels, width) {
  const taken = [];
  for (const { text, x, y, colour, isSelected } of labels) {
    const size = pen.measureText(text).width + 8;
    const left = clamp(x, 0, width - size);
    let top = Math.max(y - 17, 0);
    const covers = (other) =>
      left < other.right && other.left < left + size && Math.abs(top - other.top) < 17;
    while (taken.some(covers)) top -= 2;
    taken.push({ left, right: left + size, top });
    pen.beginPath();
    pen.roundRect(left, top, size, 16, 3);
    fill(pen, isSelected ? SELECTED : "#0f1216", isSelected ? 1 : 0.82);
    pen.fillStyle = isSelected ? "#0f1216" : colour;
    pen.fillText(text, left + 4, top + 8.5);
  }
}

const selectedFirst = (labels) => labels.toSorted((a, b) => b.isSelected - a.isSelected);

/** Red stripes, which read as "no knowledge here" also to someone who cannot tell red from green. */
function hatch(pen, left, top, width, height, opacity, ground = "#c4121f", stripe = "#ff5560") {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, width, height);
  fill(pen, ground, opacity);
  pen.clip();
  pen.beginPath();
  for (let x = left - height; x < left + width; x += 14) {
    pen.moveTo(x, top + height);
    pen.lineTo(x + height, top);
  }
  stroke(pen, stripe, 3, opacity);
  pen.restore();
}

function notice(pen, width, height, title, text) {
  hatch(pen, 0, 0, width, height, 0.4);
  Object.assign(pen, { fillStyle: "#fff", textAlign: "center", font: `bold ${Math.min(34, height / 4)}px system-ui, sans-serif` });
  pen.fillText(title, width / 2, height / 2 - 14, width - 20);
  pen.font = "15px system-ui, sans-serif";
  pen.fillText(text, width / 2, height / 2 + 20, width - 20);
}

/** Scrolls a box, and unlike scrollIntoView never the page, until an item of it is in sight. */
function reveal(item, box, headPx = 0) {
  const top = item.getBoundingClientRect().top - box.getBoundingClientRect().top + box.scrollTop;
  box.scrollTop = clamp(box.scrollTop, top + item.offsetHeight - box.clientHeight, top - headPx);
}
