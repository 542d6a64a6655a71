// Drawing a Timeline: the stretch of time in view, and the place in it that the reader chose.
const LABELS = 128, AXIS = 40;
const TALL = 8; // lanes at least this many pixels high are named and show waits
const MOST_DRAWN = 20000; // instructions in one frame; denser lanes are summarised
const INK = "#1f2328", MUTED = "#6a737d", RULE = "#e3e6ea";
const HELP = "Tap or click for details, drag to pan, and scroll to zoom. "
  + "On the keyboard, the arrows move between lanes and instructions, Shift with an arrow pans, and + and - zoom.";

class Viewer {
  constructor(root, timeline) {
    Object.assign(this, { root, timeline, events: timeline.events });
    this.heat = this.paintHeat();
    this.controls = element(root, "div", "controls");
    this.addLaneChoice();
    this.status = element(root, "p", "status note");
    this.canvas = Object.assign(element(root, "canvas"), { tabIndex: 0, role: "application", ariaLabel: `Timeline. ${HELP}` });
    this.details = Object.assign(element(root, "p", "details"), { role: "status" });
    this.tooltip = element(root, "div", "tooltip");
    this.addLegend();
    this.show(...timeline.windowPs);
  }

  // One pixel for each lane and bin, from white to slate: a colour that no cause has.
  paintHeat() {
    const heat = Object.assign(document.createElement("canvas"), { width: this.timeline.bins, height: this.timeline.lanes.length });
    const image = new ImageData(heat.width, heat.height);
    this.timeline.busy.forEach((share, at) => image.data.set([52, 78, 104, share], at * 4));
    heat.getContext("2d").putImageData(image, 0, 0);
    return heat;
  }

  addLaneChoice() {
    const lanes = this.timeline.lanes;
    const kinds = [...new Set(lanes.map((lane) => lane.kind))];
    const firsts = kinds.map((kind) => {
      const own = lanes.filter((lane) => lane.kind === kind);
      return (own.find((lane) => lane.events) || own[0]).core;
    });
    const label = (lane) => `${lane.kind}.${lane.pipe}`;
    const byPipe = [...new Set(lanes.map(label))].flatMap((name) => lanes.filter((lane) => label(lane) === name));
    this.choices = [
      ["one core of each kind", lanes.filter((lane) => firsts.includes(lane.core))],
      ["all cores, by pipe", byPipe],
      ...[...new Set(lanes.map((lane) => lane.core))].map((core) => [core, lanes.filter((lane) => lane.core === core)]),
    ];
    this.select = element(element(this.controls, "label", "", "Show "), "select");
    for (const [name] of this.choices) element(this.select, "option", "", name);
    this.select.onchange = () => this.choose(undefined);
  }

  addLegend() {
    const legend = element(this.root, "div", "legend");
    const seen = new Set([WORKING, ...this.events.idleCause.filter((_, at) => this.events.idle[at]), ...this.events.heldBy]);
    const entries = this.timeline.causes.map((cause, code) => (code === WORKING ? { ...cause, name: "working" } : cause));
    for (const { name, colour } of [...entries.filter((_, code) => seen.has(code)), { name: "busy share (summarised)", colour: "#344e68" }]) {
      const entry = element(legend, "span");
      element(entry, "i").style.background = colour;
      entry.append(name);
    }
  }

  get lanes() { return this.choices[this.select.selectedIndex][1]; }
  get span() { return this.to - this.from; }
  x(ps) { return LABELS + Math.min(this.width, Math.max(0, (ps - this.from) / this.span * this.width)); }

  pan(share) { this.show(this.from + share * this.span, this.to + share * this.span); }

  // About the share `at` of the view; by default, about what was chosen.
  zoom(factor, at = this.inView(this.chosen) ? (this.chosen.ps - this.from) / this.span : 0.5) {
    const span = Math.max(1000, this.span * factor), from = this.from + at * (this.span - span);
    this.show(from, from + span);
  }

  show(from, to) {
    const span = Math.min(to - from, this.timeline.timePs);
    this.from = Math.min(Math.max(0, from), this.timeline.timePs - span);
    this.to = this.from + span;
    this.tooltip.hidden = true;
    this.draw();
  }

  // Zoom to about a hundred instructions of the busiest lane, as near the middle of the view as any were kept.
  showInstructions() {
    const middle = this.from + this.span / 2, { start, end } = this.events;
    const busiest = new Map();
    for (const lane of this.lanes) if (lane.events > (busiest.get(lane.kind)?.events ?? 0)) busiest.set(lane.kind, lane);
    const views = [...busiest.values()].map((lane) => {
      const first = Math.max(lane.first, Math.min(this.timeline.firstAfter(lane, middle), lane.last - 100));
      return [Math.min(start[first], lane.detailPs[1] - 1000), Math.min(end[Math.min(first + 100, lane.last) - 1], lane.detailPs[1])];
    });
    const distance = ([from, to]) => Math.abs(from - middle) + Math.abs(to - middle);
    if (views.length) this.show(...views.sort((one, other) => distance(one) - distance(other))[0]);
  }

  // A place is a lane and a time.
  placeOf({ offsetX, offsetY }) {
    const lane = this.lanes[Math.floor((offsetY - AXIS) / this.laneHeight)];
    return lane && offsetX >= LABELS ? { lane, ps: this.from + (offsetX - LABELS) / this.width * this.span } : undefined;
  }

  inView(place) { return place && place.ps >= this.from && place.ps <= this.to; }

  choose(place) {
    this.chosen = place;
    const shift = place && !this.inView(place) ? place.ps - (this.from + this.to) / 2 : 0;
    this.show(this.from + shift, this.to + shift);
  }

  // What was chosen; or else the start of the view, in the lane that has most to show.
  startingPlace() {
    if (this.inView(this.chosen)) return this.chosen;
    const count = (lane) => this.timeline.firstAfter(lane, this.to) - this.timeline.firstAfter(lane, this.from);
    return { lane: this.chosen?.lane ?? this.lanes.reduce((most, lane) => (count(lane) > count(most) ? lane : most)), ps: this.from };
  }

  changeLane(direction) {
    if (!this.chosen) return this.step(1);
    const { lane, ps } = this.startingPlace();
    this.choose({ lane: this.lanes[this.lanes.indexOf(lane) + direction] ?? lane, ps });
  }

  // To the next or previous instruction; where the page holds none, by a twentieth of the view.
  step(direction) {
    const { lane, ps } = this.startingPlace(), { start, end } = this.events, [from, to] = lane.detailPs;
    const here = this.timeline.firstAfter(lane, ps);
    const at = direction < 0 ? here - 1 : here + (start[here] <= ps);
    const strode = Math.min(this.timeline.timePs, Math.max(0, ps + direction * this.span / 20));
    const near = Math.max(ps, strode) >= from && Math.min(ps, strode) <= to;
    this.choose({ lane, ps: near && at >= lane.first && at < lane.last ? (start[at] + end[at]) / 2 : strode });
  }

  draw() {
    const lanes = this.lanes, ratio = devicePixelRatio || 1, canvas = this.canvas;
    this.laneHeight = Math.min(28, Math.floor(760 / lanes.length) || Math.min(1, 4000 / lanes.length));
    const height = AXIS + lanes.length * this.laneHeight + 2;
    canvas.style.height = `${height}px`;
    this.width = Math.max(1, canvas.clientWidth - LABELS);
    Object.assign(canvas, { width: canvas.clientWidth * ratio, height: height * ratio });
    const pen = this.pen = canvas.getContext("2d");
    pen.scale(ratio, ratio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", imageSmoothingEnabled: false });
    this.drawAxis(height);
    this.summarised = new Set();
    lanes.forEach((lane, row) => this.drawLane(lane, AXIS + row * this.laneHeight));
    this.drawNames(lanes);
    if (this.inView(this.chosen)) this.drawChosen();
    this.status.textContent = this.describeView(lanes);
    const details = this.chosen ? this.timeline.explain(this.chosen.lane, this.chosen.ps, true).join("\n") : HELP;
    if (details !== this.details.textContent) this.details.textContent = details; // a screen reader says each change
    this.details.classList.toggle("chosen", Boolean(this.chosen));
  }

  describeView(lanes) {
    const view = `${(this.from / 1e6).toFixed(3)} to ${(this.to / 1e6).toFixed(3)} µs. `;
    if (!this.summarised.size) return `${view}Every instruction is drawn: tall bars hold the pipe, thin ones are waits between them.`;
    const missing = lanes.some((lane) => lane.detailPs[0] > this.from || lane.detailPs[1] < this.to);
    return `${view}${this.summarised.size} of ${lanes.length} lanes are summarised, wholly or in part, as busy share in bins of ${duration(this.timeline.binPs)}. `
      + (missing ? "The page does not hold every instruction of this view; --trace-cores and --window-us choose which it holds."
        : "Zoom in to see instructions.");
  }

  drawAxis(height) {
    const pen = this.pen, power = 10 ** Math.floor(Math.log10(this.span * 100 / this.width));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size / this.span * this.width >= 90);
    const decimals = Math.max(0, 6 - Math.floor(Math.log10(step)));
    for (let tick = Math.ceil(this.from / step) * step; tick < this.to; tick += step) {
      this.box(RULE, this.x(tick), 20, 1, height);
      const label = (tick / 1e6).toFixed(decimals), left = this.x(tick) + 3;
      if (left + pen.measureText(label).width <= LABELS + this.width) this.write(label, left, 29, MUTED);
    }
    this.write("stage", 0, 9, MUTED);
    this.write("time (µs)", 0, 29, MUTED);
    for (const stage of this.timeline.stages) {
      const left = this.x(stage.start), width = this.x(stage.end) - left - 1;
      if (width > 0) this.box(RULE, left, 0, width, 18);
      if (width > pen.measureText(stage.name).width + 8) this.write(stage.name, left + 4, 9, INK);
    }
  }

  drawLane(lane, top) {
    const first = this.timeline.firstAfter(lane, this.from), last = Math.min(lane.last, this.timeline.firstAfter(lane, this.to) + 1);
    const [from, to] = lane.detailPs, pixels = Math.max(100, this.x(to) - this.x(from));
    lane.drawn = last - first <= Math.min(pixels, MOST_DRAWN / this.lanes.length);
    if (!lane.drawn) return this.drawHeat(lane, top, this.from, this.to);
    this.drawHeat(lane, top, this.from, Math.min(this.to, from));
    this.drawHeat(lane, top, Math.max(this.from, to), this.to);
    for (let at = first; at < last; at++) this.drawEvent(at, top);
  }

  drawHeat(lane, top, from, to) {
    if (to <= from) return;
    const bin = this.timeline.binPs, margin = this.laneHeight >= TALL ? 2 : 0;
    this.summarised.add(lane);
    this.pen.drawImage(this.heat, from / bin, lane.number, (to - from) / bin, 1,
      this.x(from), top + margin, this.x(to) - this.x(from), this.laneHeight - 2 * margin);
  }

  drawEvent(at, top) {
    const { start, end, idle, idleCause, heldBy } = this.events, height = this.laneHeight, tall = height >= TALL;
    const bar = (cause, from, to, share, gap = 0) => {
      const left = this.x(from), width = this.x(to) - left;
      if (width > 0) this.box(this.timeline.causes[cause].colour, left, top + height * (1 - share) / 2, width > 4 ? width - gap : Math.max(width, 0.4), height * share);
    };
    const worked = this.timeline.ownEnd(at);
    if (tall) bar(idleCause[at], start[at] - idle[at], start[at], 0.3);
    bar(heldBy[at], worked, end[at], tall ? 0.84 : 1, 1);
    bar(WORKING, start[at], worked, tall ? 0.84 : 1, worked < end[at] ? 0 : 1);
  }

  drawNames(lanes) {
    const tall = this.laneHeight >= 11;
    let free = 0;
    lanes.forEach((lane, row) => {
      const top = AXIS + row * this.laneHeight, before = lanes[row - 1];
      if (tall) return this.write(`${lane.core} ${lane.pipe}`, 0, top + this.laneHeight / 2, INK, LABELS - 6);
      if (before && before.pipe === lane.pipe && before.kind === lane.kind || top < free) return;
      this.box(MUTED, 0, top, LABELS + this.width, 0.5);
      this.write(`${lane.kind || "link"}.${lane.pipe}`, 0, top + 8, INK, LABELS - 6);
      free = top + 12;
    });
  }

  box(colour, ...rectangle) { this.pen.fillStyle = colour; this.pen.fillRect(...rectangle); }
  write(text, x, y, colour, widest) { this.pen.fillStyle = colour; this.pen.fillText(text, x, y, widest); }

  drawChosen() {
    const { lane, ps } = this.chosen, at = this.timeline.instructionAt(lane, ps), top = AXIS + this.lanes.indexOf(lane) * this.laneHeight;
    const held = at !== undefined && ps >= this.events.start[at];
    const [left, right] = (held ? [this.events.start[at], this.events.end[at]] : [ps, ps]).map((time) => this.x(time));
    Object.assign(this.pen, { strokeStyle: INK, lineWidth: 2 }).strokeRect(left - 1, top, right - left + 2, this.laneHeight);
  }

  point(event) {
    const place = this.placeOf(event), tip = this.tooltip;
    tip.hidden = !place;
    if (!place) return;
    tip.textContent = this.timeline.explain(place.lane, place.ps, place.lane.drawn).join("\n");
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  }
}
