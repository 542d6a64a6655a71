// The timeline that zooms and pans. Its data comes from viewer_data.py; times are picoseconds.
"use strict";
(() => {
  const LABELS = 128, AXIS = 40, WORKING = 0;
  const TALL = 8; // lanes at least this many pixels high are named and show waits
  const MOST_DRAWN = 20000; // instructions in one frame; denser lanes are summarised
  const INK = "#1f2328", MUTED = "#6a737d", RULE = "#e3e6ea";

  function element(parent, tag, className = "", text = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
  }

  async function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }

  function readEvents(planes, count) {
    const column = (number) => Float64Array.from({ length: count }, (_, at) => {
      let value = (planes[(number * 8 + 7) * count + at] << 24) >> 24;
      for (let byte = 6; byte >= 0; byte--) value = value * 256 + planes[(number * 8 + byte) * count + at];
      return value;
    });
    const [gap, idle, length, kind, block, idleCause, heldBy] = [0, 1, 2, 3, 4, 5, 6].map(column);
    const start = new Float64Array(count), end = new Float64Array(count);
    for (let at = 0; at < count; at++) {
      start[at] = (at ? end[at - 1] : 0) + gap[at] + idle[at];
      end[at] = start[at] + length[at];
    }
    return { start, end, idle, kind, block, idleCause, heldBy };
  }

  function duration(ps) {
    return ps < 1e6 ? `${+(ps / 1e3).toPrecision(3)} ns` : `${+(ps / 1e6).toPrecision(4)} µs`;
  }

  class Viewer {
    constructor(root, data, busy, planes) {
      Object.assign(this, { root, data, busy });
      let count = 0;
      data.lanes.forEach((lane, number) => Object.assign(lane, { number, first: count, last: count += lane.events }));
      this.events = readEvents(planes, count);
      this.heat = this.paintHeat();
      this.addControls();
      this.status = element(root, "p", "status note");
      this.canvas = element(root, "canvas");
      this.canvas.tabIndex = 0;
      this.canvas.setAttribute("aria-label", "Timeline. Arrow keys pan; plus and minus zoom.");
      this.tooltip = Object.assign(element(root, "div", "tooltip"), { hidden: true });
      this.addLegend();
      this.listen();
      this.show(...data.windowPs);
    }

    // One pixel for each lane and bin, from white to slate: a colour that no cause has.
    paintHeat() {
      const heat = Object.assign(document.createElement("canvas"), { width: this.data.bins, height: this.data.lanes.length });
      const image = new ImageData(heat.width, heat.height);
      this.busy.forEach((share, at) => image.data.set([52, 78, 104, share], at * 4));
      heat.getContext("2d").putImageData(image, 0, 0);
      return heat;
    }

    addControls() {
      const bar = element(this.root, "div", "controls"), lanes = this.data.lanes;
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
      this.select = element(element(bar, "label", "", "Show "), "select");
      for (const [name] of this.choices) element(this.select, "option", "", name);
      this.select.onchange = () => this.draw();
      element(bar, "button", "", "Zoom in").onclick = () => this.zoom(0.5, 0.5);
      element(bar, "button", "", "Zoom out").onclick = () => this.zoom(2, 0.5);
      element(bar, "button", "", "Whole run").onclick = () => this.show(0, this.data.timePs);
      element(bar, "button", "", "Instructions").onclick = () => this.showInstructions();
      element(bar, "span", "note", "Scroll to zoom, drag to pan, point for details.");
    }

    addLegend() {
      const legend = element(this.root, "div", "legend");
      const seen = new Set([WORKING, ...this.events.idleCause.filter((_, at) => this.events.idle[at]), ...this.events.heldBy]);
      const entries = this.data.causes.map((cause, code) => (code === WORKING ? { ...cause, name: "working" } : cause));
      for (const { name, colour } of [...entries.filter((_, code) => seen.has(code)), { name: "busy share (summarised)", colour: "#344e68" }]) {
        const entry = element(legend, "span");
        element(entry, "i").style.background = colour;
        entry.append(name);
      }
    }

    listen() {
      const canvas = this.canvas;
      canvas.addEventListener("wheel", (event) => {
        if (event.offsetX < LABELS) return;
        event.preventDefault();
        const pixels = event.deltaMode ? 30 : 1;
        if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX * pixels / this.width);
        else this.zoom(Math.exp(event.deltaY * pixels / 400), (event.offsetX - LABELS) / this.width);
      }, { passive: false });
      canvas.onpointerdown = (event) => { canvas.setPointerCapture(event.pointerId); this.grabbed = event.clientX; };
      canvas.onpointerup = canvas.onpointercancel = () => { this.grabbed = undefined; };
      canvas.onpointerleave = () => { this.tooltip.hidden = true; };
      canvas.onpointermove = (event) => {
        if (this.grabbed === undefined) return this.point(event);
        this.pan((this.grabbed - event.clientX) / this.width);
        this.grabbed = event.clientX;
      };
      const keys = {
        ArrowLeft: () => this.pan(-0.2), ArrowRight: () => this.pan(0.2),
        "+": () => this.zoom(0.5, 0.5), "=": () => this.zoom(0.5, 0.5), "-": () => this.zoom(2, 0.5),
      };
      canvas.onkeydown = (event) => keys[event.key]?.();
      addEventListener("resize", () => this.draw());
    }

    get lanes() { return this.choices[this.select.selectedIndex][1]; }
    get span() { return this.to - this.from; }
    x(ps) { return LABELS + Math.min(this.width, Math.max(0, (ps - this.from) / this.span * this.width)); }

    pan(share) { this.show(this.from + share * this.span, this.to + share * this.span); }

    zoom(factor, at) {
      const span = Math.max(1000, this.span * factor), from = this.from + at * (this.span - span);
      this.show(from, from + span);
    }

    show(from, to) {
      const span = Math.min(to - from, this.data.timePs);
      this.from = Math.min(Math.max(0, from), this.data.timePs - span);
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
        const first = Math.max(lane.first, Math.min(this.firstAfter(lane, middle), lane.last - 100));
        return [start[first], end[Math.min(first + 100, lane.last) - 1]];
      });
      const distance = ([from, to]) => Math.abs(from - middle) + Math.abs(to - middle);
      if (views.length) this.show(...views.sort((one, other) => distance(one) - distance(other))[0]);
    }

    // The lane's first instruction that ends after `ps`.
    firstAfter(lane, ps) {
      let low = lane.first, high = lane.last;
      while (low < high) {
        const middle = (low + high) >> 1;
        if (this.events.end[middle] > ps) high = middle; else low = middle + 1;
      }
      return low;
    }

    ownEnd(at) {
      const { start, end, kind, heldBy } = this.events;
      return heldBy[at] === WORKING ? end[at] : Math.min(end[at], start[at] + this.data.kinds[kind[at]][1]);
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
      this.status.textContent = this.describeView(lanes);
    }

    describeView(lanes) {
      const view = `${(this.from / 1e6).toFixed(3)} to ${(this.to / 1e6).toFixed(3)} µs. `;
      if (!this.summarised.size) return `${view}Every instruction is drawn: tall bars hold the pipe, thin ones are waits between them.`;
      const missing = lanes.some((lane) => lane.detailPs[0] > this.from || lane.detailPs[1] < this.to);
      return `${view}${this.summarised.size} of ${lanes.length} lanes are summarised, wholly or in part, as busy share in bins of ${duration(this.data.binPs)}. `
        + (missing ? "The page does not hold every instruction of this view; --trace-cores and --window-us choose which it holds."
          : "Zoom in to see instructions.");
    }

    drawAxis(height) {
      const pen = this.pen, power = 10 ** Math.floor(Math.log10(this.span * 100 / this.width));
      const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size / this.span * this.width >= 90);
      const decimals = Math.max(0, 6 - Math.floor(Math.log10(step)));
      for (let tick = Math.ceil(this.from / step) * step; tick < this.to; tick += step) {
        this.box(RULE, this.x(tick), 20, 1, height);
        this.write((tick / 1e6).toFixed(decimals), this.x(tick) + 3, 29, MUTED);
      }
      this.write("stage", 0, 9, MUTED);
      this.write("time (µs)", 0, 29, MUTED);
      for (const stage of this.data.stages) {
        const left = this.x(stage.start), width = this.x(stage.end) - left - 1;
        if (width > 0) this.box(RULE, left, 0, width, 18);
        if (width > pen.measureText(stage.name).width + 8) this.write(stage.name, left + 4, 9, INK);
      }
    }

    drawLane(lane, top) {
      const first = this.firstAfter(lane, this.from), last = Math.min(lane.last, this.firstAfter(lane, this.to) + 1);
      const [from, to] = lane.detailPs, pixels = Math.max(100, this.x(to) - this.x(from));
      lane.drawn = last - first <= Math.min(pixels, MOST_DRAWN / this.lanes.length);
      if (!lane.drawn) return this.drawHeat(lane, top, this.from, this.to);
      this.drawHeat(lane, top, this.from, Math.min(this.to, from));
      this.drawHeat(lane, top, Math.max(this.from, to), this.to);
      for (let at = first; at < last; at++) this.drawEvent(at, top);
    }

    drawHeat(lane, top, from, to) {
      if (to <= from) return;
      const bin = this.data.binPs, margin = this.laneHeight >= TALL ? 2 : 0;
      this.summarised.add(lane);
      this.pen.drawImage(this.heat, from / bin, lane.number, (to - from) / bin, 1,
        this.x(from), top + margin, this.x(to) - this.x(from), this.laneHeight - 2 * margin);
    }

    drawEvent(at, top) {
      const { start, end, idle, idleCause, heldBy } = this.events, height = this.laneHeight, tall = height >= TALL;
      const bar = (cause, from, to, share, gap = 0) => {
        const left = this.x(from), width = this.x(to) - left;
        if (width > 0) this.box(this.data.causes[cause].colour, left, top + height * (1 - share) / 2, width > 4 ? width - gap : Math.max(width, 0.4), height * share);
      };
      const worked = this.ownEnd(at);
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

    point(event) {
      const lane = this.lanes[Math.floor((event.offsetY - AXIS) / this.laneHeight)], tip = this.tooltip;
      tip.hidden = !lane || event.offsetX < LABELS;
      if (tip.hidden) return;
      const ps = this.from + (event.offsetX - LABELS) / this.width * this.span;
      tip.textContent = [`${lane.core} ${lane.pipe} at ${(ps / 1e6).toFixed(3)} µs`, ...this.explain(lane, ps)].join("\n");
      tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
      tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
    }

    explain(lane, ps) {
      const { start, end, idle, kind, block, idleCause, heldBy } = this.events, { causes, kinds, bins, binPs } = this.data;
      if (!lane.drawn || ps < lane.detailPs[0] || ps > lane.detailPs[1]) {
        const share = this.busy[lane.number * bins + Math.min(bins - 1, Math.floor(ps / binPs))] / 255;
        return [`summarised: ${Math.round(100 * share)}% busy over ${duration(binPs)}`];
      }
      const at = this.firstAfter(lane, ps);
      if (at === lane.last || ps < start[at] - idle[at]) return ["idle: no work for this pipe at this point of the stage"];
      const held = end[at] - this.ownEnd(at);
      return [
        `${ps < start[at] ? "idle; next: " : ""}${kinds[kind[at]][0]}`,
        `block ${block[at]}, holds the pipe for ${duration(end[at] - start[at])}`,
        ...(held ? [`of which ${duration(held)}: ${causes[heldBy[at]].name}`] : []),
        idle[at] ? `idle for ${duration(idle[at])} before it: ${causes[idleCause[at]].name}` : "starts as the one before it ends",
      ];
    }
  }

  for (const root of document.querySelectorAll(".viewer")) {
    const data = JSON.parse(root.querySelector("script").textContent);
    Promise.all([unpack(data.busy), unpack(data.events)])
      .then(([busy, planes]) => new Viewer(root, data, busy, planes))
      .catch((error) => element(root, "p", "", `This browser cannot draw the timeline: ${error.message}`));
  }
})();
