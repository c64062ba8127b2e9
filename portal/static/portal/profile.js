// Offer the browser's time zone, which mail cannot know unless it is saved.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const select = document.getElementById("id_time_zone");
const button = document.getElementById("own-zone");

button.querySelector("bdi").textContent = zone;
button.hidden = select.value === zone || ![...select.options].some(({ value }) => value === zone);
button.addEventListener("click", () => {
  select.value = zone;
  select.focus();
  button.hidden = true;
});
