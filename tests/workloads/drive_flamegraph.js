// Appended to a flame graph, uses it as a person would and leaves what it saw in an attribute.
(() => {
  const nameOf = (box) => box.firstChild.textContent.replace(/ \(\d+ samples.*/, "");
  const widest = (test) =>
    Array.from(document.querySelectorAll("#frames g"))
      .filter((box) => test(nameOf(box)))
      .sort((a, b) => b.dataset.count - a.dataset.count)[0];
  const click = (element) => element.dispatchEvent(new MouseEvent("click"));
  const isShown = (box) => getComputedStyle(box).display !== "none";
  const hostile = widest((name) => name.startsWith("x:"));
  const neighbour = widest((name) => name === "plain");
  const seen = {};

  click(hostile);
  seen.zoomed = {
    width: Math.round(hostile.querySelector("rect").getBBox().width),
    label: hostile.querySelector("text").textContent,
    neighbourIsShown: isShown(neighbour),
  };
  click(document.getElementById("reset"));
  seen.afterReset = { neighbourIsShown: isShown(neighbour) };

  window.prompt = () => "PLAIN";
  click(document.getElementById("search"));
  seen.matched = document.getElementById("matched").textContent;
  seen.highlighted = Array.from(new Set(Array.from(document.querySelectorAll(".match"), nameOf)));
  seen.title = document.title;
  document.documentElement.setAttribute("data-seen", JSON.stringify(seen));
})();
