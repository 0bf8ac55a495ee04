// Starts every replay on the page that is not yet running, so any number can share a notebook.
document.querySelectorAll(".slb-replay").forEach((root) => {
  if (root.slbStarted) return;
  root.slbStarted = true;
  const run = JSON.parse(root.dataset.run), frames = run.frames, last = frames.length - 1;
  if (last < 0) return;
  const BOARD_BITS = 200, BOARD_TURNS = 60;
  const find = (selector) => root.querySelector(selector);
  const number = (value) => value.toLocaleString("en-US");
  const colour = (machine, light) => `hsl(${(210 + machine * 137.5) % 360} 65% ${light}%)`;
  const make = (tag, className, content = [], style = {}) => {
    const node = Object.assign(document.createElement(tag), { className });
    node.append(...[].concat(content));
    Object.assign(node.style, style);
    return node;
  };
  const slider = find("input");
  let at = 0, timer = null;

  const machineRows = (frame) => frame.left.map((left, offset) => {
    const machine = frame.first_machine + offset;
    const fill = make("div", "", [], { width: `${100 * left / run.b}%`, background: colour(machine, 48) });
    return make("div", machine === frame.machine ? "slb-machine slb-now" : "slb-machine", [
      make("span", "", `machine ${machine}`, { width: `${8 + String(run.m - 1).length}ch` }),
      make("div", "slb-gauge", fill),
      make("span", "slb-left", number(left), { width: `${number(run.b).length}ch` }),
    ]);
  });

  const boardSpans = () => {
    let first = at, bits = frames[at].bits.length;
    while (first > 0 && at - first < BOARD_TURNS && frames[first - 1].turn === frames[first].turn - 1
        && (bits += frames[first - 1].bits.length) <= BOARD_BITS) first -= 1;
    const spans = frames.slice(first, at + 1).flatMap((frame) => {
      const now = frame === frames[at], tint = colour(frame.machine, 74), hidden = frame.length - frame.bits.length;
      const span = make("span", now ? "slb-now" : "", frame.bits, now ? { background: tint } : { color: tint });
      span.title = `turn ${frame.turn}, machine ${frame.machine}`;
      return hidden ? [span, make("span", "", `+${number(hidden)} more`, { whiteSpace: "nowrap" })] : [span];
    });
    return frames[first].start ? [make("span", "", "…"), ...spans] : spans;
  };

  const fieldBlock = ([name, size, text, changed]) => {
    const values = text.split(" ").map(Number);
    const largest = Math.max(...values.map(Math.abs)) || 1;
    const bars = values.map((value) => make("div", "", make("div", "", [], {
      height: `${50 * (Math.abs(value) / largest)}%`, [value < 0 ? "top" : "bottom"]: "50%",
    })));
    const part = size > values.length ? ` (first ${values.length} of ${number(size)})` : "";
    return make("div", changed ? "slb-field slb-changed" : "slb-field", [
      make("div", "slb-label", `${name}${part}${changed ? "" : ", unchanged"}`),
      make("div", "slb-bars", size > 1 ? bars : []),
      Object.assign(make("div", "slb-values", text), { title: text }),
    ]);
  };

  // Until the fields fit: the unchanged ones get a line each, then all do, and then those that changed go first.
  const fit = (fields) => {
    fields.className = "slb-fields";
    for (const remedy of ["slb-brief", "slb-tight", "slb-crowded"])
      if (fields.scrollHeight > fields.clientHeight) fields.classList.add(remedy);
  };

  const play = (on) => {
    clearInterval(timer);
    timer = on ? setInterval(() => show(at + 1), frames.length > 100 ? 120 : 600) : null;
    find("[data-go=play]").textContent = on ? "Pause" : "Play";
  };

  const show = (wanted) => {
    slider.value = at = Math.max(0, Math.min(last, wanted));
    const frame = frames[at];
    find(".slb-status").textContent = `Turn ${number(frame.turn)} of 0–${number(run.turns - 1)}: machine `
      + `${frame.machine} writes ${number(frame.length)} bit${frame.length === 1 ? "" : "s"}`;
    const skipped = frame.turn - (at ? frames[at - 1].turn + 1 : 0);
    find(".slb-jump").textContent = skipped ? `${number(skipped)} turn${skipped === 1 ? " is" : "s are"} left out before this one.` : "";
    find(".slb-ending").textContent = frame.turn === run.turns - 1 ? run.ending : "";
    find(".slb-filled").textContent = `Board: ${number(frame.start + frame.length)} of ${number(run.m * run.b)} bits`;
    find(".slb-machines").replaceChildren(...machineRows(frame));
    find(".slb-board").replaceChildren(...boardSpans());
    find(".slb-fields").replaceChildren(...frame.fields.map(fieldBlock));
    fit(find(".slb-fields"));
    for (const [name, end] of Object.entries({ first: 0, back: 0, next: last, last }))
      find(`[data-go=${name}]`).setAttribute("aria-disabled", at === end);
    if (at === last || !root.isConnected) play(false);
  };

  const go = (name) => {
    const start = name === "play" && timer === null;
    play(start);
    show({ first: 0, back: at - 1, next: at + 1, last, play: start && at === last ? 0 : at }[name]);
  };
  root.querySelectorAll("button").forEach((button) => button.addEventListener("click", () => go(button.dataset.go)));
  slider.addEventListener("input", () => { play(false); show(Number(slider.value)); });
  // A replay that has the page to itself takes the keys without a click.
  ("alone" in root.dataset ? document : root).addEventListener("keydown", (event) => {
    const name = {
      ArrowLeft: "back", ArrowUp: "back", PageUp: "back", ArrowRight: "next", ArrowDown: "next", PageDown: "next",
      Home: "first", End: "last",
    }[event.key];
    if (!name || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    go(name);
  });
  if ("alone" in root.dataset) addEventListener("resize", () => show(at));
  show(0);
});
