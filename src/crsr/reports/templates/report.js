// The report's map and its list of tiles. Boxes are [left, top, right, bottom] in the layer's plane.

const LISTED_TILES = 200;
const LISTED_SCENES = 500;
const SMALLEST_TILE = 3; // Pixels. Anything smaller is drawn as a dot of this size.

const byId = (id) => document.getElementById(id);
const { columns, outlines, swatches, colours, opacity, scenes, pictures, earlier, order } = JSON.parse(byId("data").textContent);
const canvas = byId("map");
const pen = canvas.getContext("2d");
const rows = outlines.map((_, row) => row);
const boxes = outlines.map((rings) => enclose(rings.flat()));
const everything = enclose(scenes.flatMap((scene) => scene.box));
const words = rows.map((row) =>
  Object.values(columns).map((values) => values[row]).filter((value) => typeof value === "string")
    .join(" ").toLowerCase().replaceAll("_", " "),
);
const load = ([box, src]) => ({ box, image: Object.assign(new Image(), { src, onload: redraw }) });
const images = pictures.map(load);
const earlierImages = earlier?.map(load); // Only a layer of changes has them.
const view = { x: 0, y: 0, scale: 1 }; // The plane's point at the middle, and pixels to its unit.
let shown = rows;
let selected = null;
let frame = null;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function enclose(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  points.forEach((value, index) => {
    box[index % 2] = Math.min(box[index % 2], value);
    box[2 + (index % 2)] = Math.max(box[2 + (index % 2)], value);
  });
  return box;
}

function sideOf([left, top, right, bottom]) {
  return Math.max(right - left, bottom - top);
}

function toScreen(points) {
  const middle = [canvas.clientWidth / 2 - view.x * view.scale, canvas.clientHeight / 2 - view.y * view.scale];
  return points.map((value, index) => value * view.scale + middle[index % 2]);
}

function isVisible([left, top, right, bottom]) {
  return right >= 0 && bottom >= 0 && left <= canvas.clientWidth && top <= canvas.clientHeight;
}

function outline(row) {
  const path = new Path2D();
  if (sideOf(boxes[row]) * view.scale < SMALLEST_TILE) {
    const [x, y] = toScreen(boxes[row]);
    path.arc(x, y, SMALLEST_TILE, 0, 2 * Math.PI);
    return path;
  }
  for (const ring of outlines[row].map(toScreen)) {
    path.moveTo(ring[0], ring[1]);
    for (let index = 2; index < ring.length; index += 2) path.lineTo(ring[index], ring[index + 1]);
    path.closePath();
  }
  return path;
}

function redraw() {
  frame ??= requestAnimationFrame(draw);
}

/** Draw pictures, whose boxes `place` takes to the target's pixels, between two of its columns. */
function paint(target, pictures, place, from, to) {
  const { height } = target.canvas;
  target.save();
  target.clip(new Path2D(`M${from} 0H${to}V${height}H${from}Z`));
  for (const { box, image } of pictures) {
    // On whole pixels, or seams would show between pictures.
    const [left, top, right, bottom] = place(box).map(Math.round);
    const isInside = right >= from && left <= to && bottom >= 0 && top <= height;
    if (image.complete && isInside) target.drawImage(image, left, top, right - left, bottom - top);
  }
  target.restore();
}

/** A tile before, on the left, and after. */
function bothDates(row) {
  const [side, gap] = [256, 8];
  const both = Object.assign(element("canvas"), { width: 2 * side + gap, height: side, title: "Before and after" });
  [earlierImages, images].forEach((pictures, number) => {
    const left = number * (side + gap);
    const place = (box) => box.map((value, index) =>
      ((value - boxes[row][index % 2]) * side) / sideOf(boxes[row]) + (index % 2 ? 0 : left));
    paint(both.getContext("2d"), pictures, place, left, left + side);
  });
  return both;
}

function draw() {
  frame = null;
  const density = devicePixelRatio;
  Object.assign(canvas, { width: canvas.clientWidth * density, height: canvas.clientHeight * density });
  const place = (box) => toScreen(box).map((value) => value * density);
  const cut = earlier ? byId("swipe").value * canvas.width : 0;
  paint(pen, images, place, cut, canvas.width);
  if (cut) {
    paint(pen, earlierImages, place, 0, cut);
    pen.fillStyle = "white";
    pen.fillRect(cut - density, 0, 2 * density, canvas.height);
  }
  pen.scale(density, density);
  const [isTinted, isFiltered] = [byId("tint").checked, shown.length < rows.length];
  for (const row of isTinted || isFiltered ? shown : []) {
    if (!isVisible(toScreen(boxes[row]))) continue;
    const [path, side] = [outline(row), sideOf(boxes[row]) * view.scale];
    pen.fillStyle = pen.strokeStyle = colours[swatches[row]];
    pen.globalAlpha = side < SMALLEST_TILE ? 1 : opacity;
    if (isTinted) pen.fill(path);
    pen.globalAlpha = 0.9;
    if (isFiltered) pen.strokeStyle = "white";
    if (isFiltered || side > 16) pen.stroke(path);
  }
  Object.assign(pen, { globalAlpha: 1, strokeStyle: "white", lineWidth: 3 });
  if (selected !== null) pen.stroke(outline(selected));
}

function fit([left, top, right, bottom], share = 0.94) {
  if (!(left <= right)) return; // An editor removed the tile's polygon.
  const scale = share * Math.min(canvas.clientWidth / (right - left), canvas.clientHeight / (bottom - top));
  Object.assign(view, { x: (left + right) / 2, y: (top + bottom) / 2, scale: isFinite(scale) ? scale : view.scale });
  redraw();
}

function move(right, down) {
  view.x += right / view.scale;
  view.y += down / view.scale;
  redraw();
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const [right, down] = [x - canvas.clientWidth / 2, y - canvas.clientHeight / 2];
  move(right, down);
  view.scale *= factor;
  move(-right, -down);
}

function captionOf(row) {
  return (columns.caption?.[row] ?? `Tile ${row + 1}`) + (columns.in_domain?.[row] === false ? " [out of domain]" : "");
}

function select(row) {
  selected = row;
  byId("details").hidden = row === null;
  redraw();
  if (row === null) return;
  const facts = Object.entries(columns)
    .filter(([name, values]) => !["caption", "in_domain"].includes(name) && (values[row] ?? "") !== "")
    .flatMap(([name, values]) => [element("dt", name.replaceAll("_", " ")), element("dd", String(values[row]))]);
  byId("details").replaceChildren(element("strong", captionOf(row)), earlier ? bothDates(row) : "", element("dl", ...facts));
}

function tileAt(x, y) {
  pen.resetTransform();
  const isNear = (row) => toScreen(boxes[row]).every((edge, index) =>
    (index < 2 ? -1 : 1) * (edge - [x, y][index % 2]) > -SMALLEST_TILE);
  return rows.findLast((row) => isNear(row) && pen.isPointInPath(outline(row), x, y)) ?? null;
}

function listItem(row) {
  const dot = element("i");
  dot.style.background = colours[swatches[row]];
  const button = element("button", dot, element("span", captionOf(row)));
  button.onclick = () => {
    fit(boxes[row], 0.4);
    select(row);
  };
  return element("li", button);
}

function filter() {
  const wanted = byId("filter").value.toLowerCase().replaceAll("_", " ").split(/\s+/);
  const chosen = [...byId("legend").querySelectorAll("[aria-pressed=true]")].map((button) => Number(button.value));
  shown = (order ?? rows).filter((row) =>
    (!chosen.length || chosen.includes(swatches[row])) && wanted.every((word) => words[row].includes(word)));
  const rest = shown.length > LISTED_TILES ? `; the first ${LISTED_TILES} are listed` : "";
  byId("status").textContent = `${shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} tiles${rest}`;
  byId("tiles").replaceChildren(...shown.slice(0, LISTED_TILES).map(listItem));
  redraw();
}

let drag = null;
canvas.onpointerdown = (event) => {
  drag = { x: event.offsetX, y: event.offsetY, distance: 0 };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = ({ offsetX: x, offsetY: y, isPrimary }) => {
  if (!drag || !isPrimary) return;
  move(drag.x - x, drag.y - y);
  drag = { x, y, distance: drag.distance + Math.hypot(drag.x - x, drag.y - y) };
};
canvas.onpointerup = (event) => {
  if (drag?.distance < 5) select(tileAt(event.offsetX, event.offsetY));
  drag = null;
};
canvas.onwheel = (event) => {
  if (!event.ctrlKey && document.activeElement !== canvas) return; // The reader is scrolling past.
  event.preventDefault();
  zoom(2 ** (-event.deltaY / 300), event.offsetX, event.offsetY);
};
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[event.key];
  const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
  if (step) move(...step);
  if (factor) zoom(factor);
  if (step || factor) event.preventDefault();
};
canvas.ondblclick = (event) => zoom(2, event.offsetX, event.offsetY);
byId("in").onclick = () => zoom(2);
byId("out").onclick = () => zoom(0.5);
byId("tint").onchange = redraw;
if (earlier) byId("swipe").oninput = redraw;
byId("filter").oninput = filter;
for (const button of byId("legend").children) {
  button.onclick = () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    filter();
  };
}
byId("scene").append(...scenes.slice(0, LISTED_SCENES).map(({ name }, number) => new Option(name, number)));
byId("scene").onchange = () => fit(scenes[byId("scene").value]?.box ?? everything);
new ResizeObserver(redraw).observe(canvas);

// Scenes far apart would each be a speck, so the map then opens on the first.
if (scenes.every(({ box }) => sideOf(box) > 0 && sideOf(box) < sideOf(everything) / 50)) byId("scene").value = 0;
byId("scene").onchange();
filter();
