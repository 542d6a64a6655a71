// The timeline's controls. The mouse, the keys and a finger can each do all of it.
const MOST_TAP_PIXELS = 5; // a pointer that moves further is dragging

function addButtons(viewer) {
  const bar = viewer.controls;
  button(bar, "Zoom in", () => viewer.zoom(0.5));
  button(bar, "Zoom out", () => viewer.zoom(2));
  button(bar, "Whole run", () => viewer.show(0, viewer.timeline.timePs));
  button(bar, "Instructions", () => viewer.showInstructions());
  button(bar, "Previous", () => viewer.step(-1));
  button(bar, "Next", () => viewer.step(1));
}

function listenToWheel(viewer) {
  viewer.canvas.addEventListener("wheel", (event) => {
    if (event.offsetX < LABELS || event.ctrlKey || event.metaKey) return;
    const pixels = event.deltaMode ? 30 : 1, { from, to } = viewer;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) viewer.pan(event.deltaX * pixels / viewer.width);
    else viewer.zoom(Math.exp(event.deltaY * pixels / 400), (event.offsetX - LABELS) / viewer.width);
    if (Math.abs(viewer.from - from) + Math.abs(viewer.to - to) >= 1) event.preventDefault(); // else the page scrolls
  }, { passive: false });
}

function listenToPointer(viewer) {
  const canvas = viewer.canvas;
  let press;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    press = { x: event.clientX, dragged: false };
  };
  canvas.onpointermove = (event) => {
    if (!press) return viewer.point(event);
    press.dragged ||= Math.abs(event.clientX - press.x) > MOST_TAP_PIXELS;
    if (!press.dragged) return;
    viewer.pan((press.x - event.clientX) / viewer.width);
    press.x = event.clientX;
  };
  canvas.onpointerup = (event) => {
    if (press && !press.dragged) viewer.choose(viewer.placeOf(event));
    press = undefined;
  };
  canvas.onpointercancel = () => { press = undefined; };
  canvas.onpointerleave = () => { viewer.tooltip.hidden = true; };
}

function listenToKeys(viewer) {
  const sideways = (direction) => (event) => (event.shiftKey ? viewer.pan(0.2 * direction) : viewer.step(direction));
  const keys = {
    ArrowLeft: sideways(-1),
    ArrowRight: sideways(1),
    ArrowUp: () => viewer.changeLane(-1),
    ArrowDown: () => viewer.changeLane(1),
    Enter: () => viewer.step(1),
    Escape: () => viewer.choose(undefined),
    "+": () => viewer.zoom(0.5),
    "=": () => viewer.zoom(0.5),
    "-": () => viewer.zoom(2),
  };
  viewer.canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return; // those are the browser's
    event.preventDefault();
    keys[event.key](event);
  };
}

for (const root of document.querySelectorAll(".viewer")) {
  Timeline.read(JSON.parse(root.querySelector("script").textContent))
    .then((timeline) => {
      const viewer = new Viewer(root, timeline);
      for (const connect of [addButtons, listenToWheel, listenToPointer, listenToKeys]) connect(viewer);
      addEventListener("resize", () => viewer.draw());
    })
    .catch((error) => element(root, "p", "", `This browser cannot draw the timeline: ${error.message}`));
}
