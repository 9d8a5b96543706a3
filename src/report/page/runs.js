// The page for runs: frame times, a flame chart, and a plot for each metric.

const RUN_COLORS = ["#3f74f0", "#ee7a2f", "#1fa98a", "#c353c9", "#d6a516", "#e2506a", "#2fa9d8", "#8b909e"];

class RunsPage {
  constructor({ runs, metrics, frameTime, xAxis }) {
    runs.forEach((run, i) => {
      run.color = RUN_COLORS[i] ?? `hsl(${i * 137.508} 55% 52%)`;
      run.shown = true;
    });
    for (const series of metrics.flatMap((metric) => metric.series)) {
      series.run = runs[series.run];
      // JSON has no NaN or infinity, so those come as text.
      series.y = series.y.map(Number);
      series.mean = series.mean?.map(Number);
    }
    Object.assign(this, { runs, metrics, frameTime: metrics[frameTime] });
    this.settings = { smoothing: 0, logarithmic: false };
    this.timeline = new Timeline(xAxis);
    this.timeline.onPick = (step, chart) => this.pin(step, chart.series?.run);
    this.flame = new FlameChart(this.timeline);
    this.fitTimeline();
  }

  get allSeries() {
    return this.metrics.flatMap((metric) => metric.series);
  }

  summary() {
    const values = this.allSeries.reduce((sum, series) => sum + series.count, 0);
    return [plural(this.runs.length, "run"), plural(this.metrics.length, "metric"), plural(values, "value")];
  }

  fitTimeline() {
    let [low, high] = [Infinity, -Infinity];
    for (const { x, run } of this.allSeries) {
      if (run.shown) for (const step of x) [low, high] = [Math.min(low, step), Math.max(high, step)];
    }
    const whole = this.allSeries.every(({ x }) => x.every(Number.isInteger));
    const span = high > low ? high - low : 1;
    this.timeline.grain = whole ? 1 : Math.min(10 ** Math.floor(Math.log10(span) - 4), 1);
    const room = Math.max((high - low) * 0.004, this.timeline.grain / 2);
    if (low <= high) this.timeline.whole = [low - room, high + room];
    this.timeline.zoom(this.timeline.zoomed);
  }

  /** Marks a step on every chart, and shows its flame: of `run`, if that has any. */
  pin(step, run) {
    this.timeline.mark({ pinned: step });
    this.flameRun = [run, this.flameRun, ...this.runs].find((run) => run?.shown && run.flames);
    this.flame.node.hidden = !this.flameRun;
    if (this.flameRun) this.flameStep = this.flame.show(this.flameRun, step);
  }

  stepFlame(by) {
    const steps = [...new Set(this.flameRun.flames.frames.map((frame) => frame.x))];
    this.pin(steps[clamp(steps.indexOf(this.flameStep) + by, 0, steps.length - 1)]);
  }

  toolbar() {
    const chips = this.runs.map((run) => {
      const chip = element("button.run", dot(run.color), element("span.name", run.name));
      withProperties(chip, { ariaPressed: "true", title: `Show or hide ${run.name}` });
      chip.addEventListener("click", () => {
        chip.ariaPressed = run.shown = !run.shown;
        if (run.barCard) run.barCard.hidden = !run.shown;
        this.fitTimeline();
        if (this.timeline.pinned !== null) this.pin(this.timeline.pinned);
      });
      return chip;
    });
    const setting = (name, properties, read) => {
      const input = withProperties(element("input"), { id: name, ...properties });
      input.addEventListener("input", () => {
        this.settings[name] = read(input);
        this.timeline.redraw();
      });
      return input;
    };
    const smoothing = setting("smoothing", { type: "range", min: 0, max: 100, value: 0 },
      (input) => 1 - 0.005 ** (input.value / 100));
    const logarithmic = setting("logarithmic", { type: "checkbox" }, (input) => input.checked);
    const reset = withProperties(element("button"), { id: "reset" });
    reset.addEventListener("click", () => this.timeline.zoom(null));
    this.timeline.onZoom = () => {
      const { zoomed } = this.timeline;
      reset.disabled = !zoomed;
      reset.textContent = zoomed
        ? `${this.timeline.name ?? "Steps"} ${zoomed.map((step) => this.timeline.format(step)).join(" – ")} ✕`
        : "Drag to zoom";
    };
    this.timeline.onZoom();
    return [element("div.chips", chips), filterBox("Filter metrics"),
      element("label", "Smoothing", smoothing), element("label", logarithmic, "Log scale"), reset];
  }

  frameCards() {
    const cards = (this.frameTime?.series ?? []).map((series) => {
      const chart = new BarChart(this.timeline, series, this.frameTime.unit);
      const head = element("div.card-head", dot(series.run.color), element("h3", "Frame time"),
        element("span.unit.name", series.run.name), chart.note);
      return (series.run.barCard = element("div.card.frames", head, chart.node));
    });
    return element("div.stack", cards, this.flame.node);
  }

  metricCard(metric) {
    const chart = new LineChart(this.timeline, metric, this.settings);
    const stride = metric.series.reduce((most, series) => Math.max(most, series.stride), 1);
    const note = element("span.note", stride > 1 ? `mean, min and max per ${formatCount(stride)}` : "");
    const head = element("div.card-head", heading(metric.name), element("span.unit", metric.unit), note);
    return named(element("div.card.metric", head, chart.node, chart.legend), metric.name);
  }

  /** By the part of the name before a slash; metrics that never move come last. */
  metricSections() {
    const [plain, system, constant] = [[], [], []];
    const prefixed = new Map();
    for (const metric of this.metrics) {
      const first = metric.series[0].y[0];
      const prefix = metric.name.slice(0, Math.max(metric.name.indexOf("/"), 0));
      if (metric.series.every(({ y }) => y.length > 1 && y.every((value) => value === first))) constant.push(metric);
      else if (metric.system) system.push(metric);
      else if (!prefix) plain.push(metric);
      else prefixed.set(prefix, [...(prefixed.get(prefix) ?? []), metric]);
    }
    // A few metrics fit on the screen together, which beats a row for each group.
    const few = this.metrics.length - constant.length <= 9;
    const groups = few
      ? [["Metrics", [...plain, ...[...prefixed.values()].flat(), ...system]]]
      : [["Metrics", plain], ...prefixed, ["System", system]];
    return [...groups, ["Constant", constant]]
      .filter(([, metrics]) => metrics.length > 0)
      .map(([title, metrics]) => element("section.filtered", element("h2", title),
        element("div.grid", metrics.map((metric) => this.metricCard(metric)))));
  }

  content() {
    if (this.metrics.length === 0) return [element("div.card", "No value has been recorded yet.")];
    return [this.frameCards(), ...this.metricSections()];
  }

  /** Opens on the slowest frame that has a flame. */
  start() {
    this.flame.node.hidden = true;
    const run = this.runs.find((run) => run.flames);
    if (run) this.pin(run.flames.frames.reduce((a, b) => (b.time > a.time ? b : a)).x, run);
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.timeline.mark({ pinned: null });
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (by && this.flameRun && event.target.tagName !== "INPUT") this.stepFlame(by);
    });
  }
}
