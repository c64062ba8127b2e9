// XMLHttpRequest, because fetch cannot report how much of a body has been sent.

/** Signing in again in another tab changes the cookie, so it is read each time. */
export function csrfToken() {
  const cookie = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/);
  return cookie?.[1] ?? document.querySelector("[name=csrfmiddlewaretoken]").value;
}

/** Resolves to the ended request, whose status is 0 if it was cut or aborted. */
export function send(method, url, { headers = {}, body, signal, onProgress } = {}) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    request.open(method, url);
    const always = { "X-CSRFToken": csrfToken(), "X-Requested-With": "XMLHttpRequest" };
    for (const [name, value] of Object.entries({ ...always, ...headers })) {
      request.setRequestHeader(name, value);
    }
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded, total);
    request.onloadend = () => {
      signal?.removeEventListener("abort", abort);
      resolve(request);
    };
    signal?.addEventListener("abort", abort);
    request.send(body);
  });
}
