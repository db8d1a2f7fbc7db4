// The whole capture in one strip, with the stretch that the timeline shows.

import { keepPainted, onDrag } from "./canvas.js";
import { colour } from "./theme.js";

/** The result repaints it. @param {HTMLCanvasElement} canvas @param {import("./timeline.js").Timeline} timeline */
export function setUpMinimap(canvas, timeline) {
  const { view, activity, steps } = timeline;

  onDrag(canvas, ({ offsetX }) => {
    const scale = view.duration / canvas.clientWidth;
    const [pressed, from, to] = [offsetX * scale, view.from, view.to];
    const slides = from <= pressed && pressed <= to && view.span < view.duration;
    return {
      click: () => timeline.move(() => view.pan(pressed - (from + to) / 2)),
      move: (dx) => {
        const moved = dx * scale;
        const [start, end] = slides ? [from + moved, to + moved] : [pressed + Math.min(moved, 0), pressed + Math.max(moved, 0)];
        timeline.move(() => view.show(start, end));
      },
    };
  });

  return keepPainted(canvas, (pen, width, height) => {
    for (const [column, tone] of [["waiting", "input"], ["working", "compute"]]) {
      pen.fillStyle = colour(tone);
      activity.columns[column].forEach((thousandths, point) => {
        const size = thousandths && Math.max((thousandths / 1000) * (height - 10), 1);
        const [left, right] = [point, point + 1].map((edge) => (edge * width) / activity.length);
        if (size) pen.fillRect(Math.floor(left), height - size, Math.ceil(right) - Math.floor(left), size);
      });
    }
    pen.fillStyle = colour("--muted");
    if (steps.length < width / 4) {
      for (const start of steps.columns.start_ns) pen.fillRect(Math.round((start / view.duration) * width), 0, 1, 6);
    }
    const left = Math.min((view.from / view.duration) * width, width - 3);
    const size = Math.max((view.span / view.duration) * width, 3);
    pen.globalAlpha = 0.55;
    pen.fillStyle = colour("--sunken");
    pen.fillRect(0, 0, left, height);
    pen.fillRect(left + size, 0, width, height);
    pen.globalAlpha = 1;
    pen.strokeStyle = colour("--ink");
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.roundRect(left + 0.75, 0.75, size - 1.5, height - 1.5, 4);
    pen.stroke();
  });
}
