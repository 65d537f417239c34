// Where a call goes under k6. A plan holds no secret from the environment: each ${NAME} is filled in here.
import exec from "k6/execution";
import http from "k6/http";

const PLACE = "{token}";

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));

function filled(text) {
  return text.replace(/\$\$\{|\$\{(\w+)\}/g, (_, name) => {
    if (name === undefined) return "${";
    return __ENV[name] ?? exec.test.abort(`The environment variable ${name} is not set.`);
  });
}

async function fetchToken({ url, method = "POST", headers = {}, body, field }) {
  const all = { ...(body && { "content-type": "application/json" }), ...mapValues(headers, filled) };
  const text = body && JSON.stringify(body, (_, value) => (typeof value === "string" ? filled(value) : value));
  const reply = await http.asyncRequest(method, filled(url), text, { headers: all, redirects: 0, timeout: "10s" });
  if (reply.status < 200 || reply.status > 299) return undefined;
  return field === undefined ? reply.body.trim() : reply.json(field);
}

/** Absent if no token could be had. */
export async function addressFor(plan, { region, source }, sessionId) {
  const url = filled(plan.url).replace(/^(wss?:\/\/[^/?]+)\/?(?=\?|$)/, `$1${plan.defaultPath}`);
  const headers = {
    ...(region && { "x-client-region": region }),
    ...(source && { "x-client-source": source }),
    ...(sessionId && { "x-understudy-resume": sessionId }),
    ...mapValues(plan.headers, filled),
  };
  if (!plan.token) return { url, headers };
  const token = await fetchToken(plan.token).catch(() => undefined);
  if (typeof token !== "string") return undefined;
  if (![url, ...Object.values(headers)].some((text) => text.includes(PLACE))) headers.authorization = `Bearer ${PLACE}`;
  return {
    url: url.split(PLACE).join(encodeURIComponent(token)),
    headers: mapValues(headers, (text) => text.split(PLACE).join(token)),
  };
}
