// Light or dark: the reader's choice, else their system's. It runs before the page is drawn.
// Django's admin keeps its choice under the same key.

{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const chosen = () => localStorage.getItem("theme") ?? "auto";

  const apply = () => {
    const dark = chosen() === "auto" ? system.matches : chosen() === "dark";
    document.documentElement.dataset.bsTheme = dark ? "dark" : "light";
  };

  apply();
  system.addEventListener("change", apply);

  document.addEventListener("DOMContentLoaded", () => {
    const menu = document.getElementById("theme");
    menu.value = chosen();
    menu.addEventListener("change", () => {
      localStorage.setItem("theme", menu.value);
      apply();
    });
  });
}
