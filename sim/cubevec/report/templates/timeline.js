// A run's lanes and instructions, and what each was doing at any time. See viewer_data.py; times are picoseconds.
const WORKING = 0;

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

class Timeline {
  static async read(data) {
    const [busy, planes] = await Promise.all([unpack(data.busy), unpack(data.events)]);
    let count = 0;
    data.lanes.forEach((lane, number) => Object.assign(lane, { number, first: count, last: count += lane.events }));
    return Object.assign(new Timeline(), data, { busy, events: readEvents(planes, count) });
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
    return heldBy[at] === WORKING ? end[at] : Math.min(end[at], start[at] + this.kinds[kind[at]][1]);
  }

  // The instruction that holds the lane at `ps`, or that the lane is waiting to start; if it was kept.
  instructionAt(lane, ps) {
    const at = this.firstAfter(lane, ps);
    return at < lane.last && ps >= this.events.start[at] - this.events.idle[at] ? at : undefined;
  }

  // Lines of text. Unless `inDetail`, they give only the busy share.
  explain(lane, ps, inDetail) {
    const at = inDetail ? this.instructionAt(lane, ps) : undefined;
    const where = `${lane.core} ${lane.pipe} at ${(ps / 1e6).toFixed(3)} µs`;
    if (at !== undefined) return [where, ...this.explainInstruction(at, ps)];
    if (inDetail && ps >= lane.detailPs[0] && ps <= lane.detailPs[1]) return [where, this.explainGap(lane, ps)];
    const share = this.busy[lane.number * this.bins + Math.min(this.bins - 1, Math.floor(ps / this.binPs))] / 255;
    return [where, `summarised: ${Math.round(100 * share)}% busy over ${duration(this.binPs)}`];
  }

  explainInstruction(at, ps) {
    const { start, end, idle, kind, block, idleCause, heldBy } = this.events, held = end[at] - this.ownEnd(at);
    return [
      `${ps < start[at] ? "idle; next: " : ""}${this.kinds[kind[at]][0]}`,
      `block ${block[at]}, holds the pipe for ${duration(end[at] - start[at])}`,
      ...(held ? [`of which ${duration(held)}: ${this.causes[heldBy[at]].name}`] : []),
      idle[at] ? `idle for ${duration(idle[at])} before it: ${this.causes[idleCause[at]].name}` : "it did not wait to start",
    ];
  }

  explainGap(lane, ps) {
    const stage = this.stageEndsPs.findIndex((end) => ps <= end), donePs = lane.donePs[stage];
    if (donePs === null) return "idle: this stage has no work for this pipe";
    return ps >= donePs ? "idle in the tail: this pipe has done its work of this stage" : "idle: the kernel is still being launched";
  }
}
