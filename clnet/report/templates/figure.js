// Downloading a figure, and fitting it to a narrow screen.

const PNG_DOTS_PER_INCH = 300;
const POINTS_PER_INCH = 72;

async function asPng(svg, text) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(text)}`;
  await image.decode();
  const canvas = element("canvas");
  const { width, height } = svg.viewBox.baseVal;
  canvas.width = Math.round((width * PNG_DOTS_PER_INCH) / POINTS_PER_INCH);
  canvas.height = Math.round((height * PNG_DOTS_PER_INCH) / POINTS_PER_INCH);
  const context = canvas.getContext("2d");
  context.fillStyle = "white"; // the figure's own ground ends within a pixel
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

function setUpFigure(section) {
  const picture = section.querySelector(".picture");
  const svg = picture.querySelector("svg");
  const text = () => new XMLSerializer().serializeToString(svg);
  const formats = {
    svg: () => new Blob([text()], { type: "image/svg+xml" }),
    png: () => asPng(svg, text()),
    pdf: (button) => new Blob([fromBase64(button.dataset.bytes)], { type: "application/pdf" }),
  };
  for (const [ending, make] of Object.entries(formats)) {
    const button = section.querySelector(`button.${ending}`);
    button?.addEventListener("click", async () => download(section, [picture.dataset.name], ending, await make(button)));
  }
  const fit = section.querySelector(".fit");
  fit.addEventListener("click", () => fit.setAttribute("aria-pressed", picture.classList.toggle("fitted")));
  fit.parentNode.hidden = false;
}
