// The episode viewer. `serialize_episode` in viewer.py defines the data that it reads.
"use strict";

const STEP_MILLISECONDS = 300;
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

class Viewer {
  constructor(root) {
    this.root = root;
    this.slider = this.query("input");
    const menu = this.query("select");
    menu.addEventListener("change", () => this.loadEpisode(menu.selectedIndex));
    this.slider.addEventListener("input", () => this.seek(this.slider.valueAsNumber));
    this.query(".play").addEventListener("click", () => (this.timer ? this.pause() : this.play()));
    this.query(".junction").addEventListener("click", () => this.seek(this.episode.junctionSteps[0]));
    root.addEventListener("keydown", (event) => this.handleKey(event));
    this.loadEpisode(menu.selectedIndex);
  }

  query(selector) {
    return this.root.querySelector(selector);
  }

  /** The step after the last action. It has a frame, but no Q-values. */
  get finalStep() {
    return this.episode.actions.length;
  }

  getFrame(step) {
    return this.episode.frames[this.episode.frameIndices[step]];
  }

  loadEpisode(index) {
    const episode = JSON.parse(this.root.querySelectorAll("script")[index].textContent);
    this.episode = episode;
    this.slider.max = this.finalStep;
    this.query(".high-res").hidden = !episode.highResFrames;
    this.query(".junction").hidden = !episode.junctionSteps.length;
    for (const element of this.root.querySelectorAll(".needs-attention")) element.hidden = !episode.attention;

    const [width, height] = episode.topDown.size;
    this.query(".top-down").setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.query(".top-down").style.width = `${width * Math.min(22, 300 / height)}px`;
    for (const [name, value] of Object.entries({ href: episode.topDown.image, width, height })) {
      this.query(".top-down image").setAttribute(name, value);
    }
    this.query(".full-path").setAttribute("points", episode.points.join(" "));

    const qValues = episode.qValues.flat();
    this.minQ = qValues.reduce((a, b) => Math.min(a, b));
    this.qRange = qValues.reduce((a, b) => Math.max(a, b)) - this.minQ || 1;
    this.query(".thumbnails").replaceChildren(...episode.frameIndices.map((_, step) => this.makeThumbnail(step)));
    this.seek(episode.junctionSteps[0] ?? 0);
  }

  makeThumbnail(step) {
    const [button, bar, image, label] = ["button", "i", "img", "span"].map((tag) => document.createElement(tag));
    Object.assign(image, { src: this.getFrame(step), alt: "" });
    label.textContent = this.episode.indicatorSteps.includes(step) ? `${step} ◆` : step;
    Object.assign(button, { type: "button", tabIndex: -1 }); // keyboard users have the slider
    button.append(...(this.episode.attention ? [bar] : []), image, label);
    button.addEventListener("click", () => this.seek(step));
    return button;
  }

  handleKey(event) {
    const step = { ArrowLeft: this.step - 1, ArrowRight: this.step + 1, Home: 0, End: this.finalStep }[event.key];
    if (step === undefined || event.altKey || event.target.matches("select, input")) return;
    event.preventDefault();
    this.seek(step);
  }

  play() {
    if (this.step === this.finalStep) this.showStep(0);
    this.query(".play").textContent = "Pause";
    const advance = () => (this.step < this.finalStep ? this.showStep(this.step + 1) : this.pause());
    this.timer = setInterval(advance, STEP_MILLISECONDS);
  }

  pause() {
    clearInterval(this.timer);
    this.timer = null;
    this.query(".play").textContent = "Play";
  }

  seek(step) {
    this.pause();
    this.showStep(Math.min(Math.max(step, 0), this.finalStep));
  }

  showStep(step) {
    const { episode } = this;
    this.step = this.slider.value = step;
    const attention = episode.attention?.[step] ?? { oldest: episode.attention ? step : 0, steps: [], weights: [] };
    const weights = new Map(attention.steps.map((frameStep, slot) => [frameStep, attention.weights[slot]]));
    this.query(".observation").src = this.getFrame(step);
    if (episode.highResFrames) this.query(".high-res img").src = episode.highResFrames[episode.frameIndices[step]];
    this.query(".path").setAttribute("points", episode.points.slice(0, step + 1).join(" "));
    this.query("polygon").setAttribute("transform", `translate(${episode.points[step]}) rotate(${episode.headings[step]})`);
    this.showStatus(weights);
    this.showQValues();
    this.showAttendedFrame(attention);
    this.showThumbnails(attention.oldest, weights);
    if (episode.attention) this.showHeatMap();
  }

  showStatus(weights) {
    const { episode, step, finalStep } = this;
    const location = episode.junctionSteps.includes(step) ? ", at the junction" : "";
    let text = step === finalStep ? `Ended after ${step} steps: ${episode.outcome}.` : `Step ${step} of ${finalStep}${location}.`;
    text += ` Return so far ${episode.returns[step].toFixed(2)}.`;
    if (weights.size && episode.indicatorSteps.length) {
      const fraction = episode.indicatorSteps.reduce((sum, frameStep) => sum + (weights.get(frameStep) ?? 0), 0);
      text += ` Frames that show an indicator have ${formatPercent(fraction)} of the attention.`;
    }
    this.query(".status").textContent = text;
  }

  showQValues() {
    this.root.querySelectorAll(".q-value").forEach((row, action) => {
      const value = this.episode.qValues[this.step]?.[action];
      row.classList.toggle("chosen", action === this.episode.actions[this.step]);
      row.querySelector("i").style.width = value == null ? 0 : formatPercent(0.02 + (0.98 * (value - this.minQ)) / this.qRange);
      row.querySelector(".number").textContent = value?.toFixed(3) ?? "";
    });
  }

  showAttendedFrame({ steps, weights }) {
    const weight = Math.max(...weights);
    const step = steps[weights.indexOf(weight)];
    for (const selector of [".attended", "circle"]) this.query(selector).style.visibility = steps.length ? "" : "hidden";
    this.query(".attended-caption").textContent = steps.length ? `Attends to step ${step}: ${formatPercent(weight)}` : "Attends to no frame";
    if (!steps.length) return;
    this.query(".attended").src = this.getFrame(step);
    this.query("circle").setAttribute("transform", `translate(${this.episode.points[step]})`);
  }

  showThumbnails(oldest, weights) {
    [...this.query(".thumbnails").children].forEach((thumbnail, step) => {
      const weight = formatPercent(weights.get(step) ?? 0);
      thumbnail.className = step === this.step ? "current" : step < oldest || step > this.step ? "not-in-memory" : "";
      thumbnail.style.setProperty("--weight", weight);
      thumbnail.title = this.episode.attention ? `Step ${step}: ${weight} of the attention` : `Step ${step}`;
    });
  }

  showHeatMap() {
    const canvas = this.query("canvas");
    canvas.width = canvas.height = 600;
    const context = canvas.getContext("2d");
    const cellSize = canvas.width / this.finalStep;
    const markerSize = Math.max(cellSize, 3); // keeps a long episode's cells visible
    this.episode.attention.forEach(({ oldest, steps, weights }, step) => {
      context.fillStyle = "#ececec";
      context.fillRect(oldest * cellSize, step * cellSize, (step - oldest) * cellSize, cellSize + 1);
      steps.forEach((frameStep, slot) => {
        context.fillStyle = `rgb(200 80 0 / ${weights[slot]})`;
        context.fillRect(frameStep * cellSize, step * cellSize, markerSize, markerSize);
      });
    });
    Object.assign(context, { strokeStyle: "#0072b2", lineWidth: 3 });
    context.strokeRect(0, this.step * cellSize, canvas.width, markerSize);
  }
}

for (const root of document.querySelectorAll(".viewer")) new Viewer(root);
