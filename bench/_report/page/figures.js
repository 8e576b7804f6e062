// A figure that is wider than the screen says so, or its hidden part would be missed.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const isCutOff = target.scrollWidth > target.clientWidth + 1;
    requestAnimationFrame(() => target.classList.toggle("cut-off", isCutOff));
  }
});
for (const picture of document.querySelectorAll(".picture")) widths.observe(picture);
