// A report as one HTML file with plots. It holds no script and loads nothing.
import type { VNode } from "preact";
import { renderToString } from "preact-render-to-string";
import { outlineOf, type Section } from "../../analyzers/report/outline.ts";
import type { Report } from "../../analyzers/report/report.ts";
import { Engines } from "./engines.tsx";
import { Gates } from "./gates.tsx";
import { Latency } from "./latency.tsx";
import { Badge, Card, Empty, Findings, toneOf } from "./parts.tsx";
import style from "./style.css?inline";

function Sentences({ texts }: { texts: string[] }): VNode {
  return (
    <ul class="sentences">
      {texts.map((text) => (
        <li>{text}</li>
      ))}
    </ul>
  );
}

function Figures({ table: { groups, rows } }: Section): VNode {
  if (rows.length === 0) return <Empty>Nothing was measured.</Empty>;
  const kind = (index: number): string => (index === 0 ? "number first" : "number");
  return (
    <div class="scrolls">
      <table class="figures">
        <thead>
          <tr>
            <th rowSpan={2}>milliseconds</th>
            {groups.map(({ title, heads }) => (
              <th class="first" colSpan={heads.length}>
                {title}
              </th>
            ))}
          </tr>
          <tr>{groups.flatMap(({ heads }) => heads.map((head, index) => <th class={kind(index)}>{head}</th>))}</tr>
        </thead>
        <tbody>
          {rows.map(({ metric, slice, cells }) => (
            <tr>
              <th scope="row">
                {metric} <span class="muted">{slice}</span>
              </th>
              {cells.flatMap((group) => group.map((cell, index) => <td class={kind(index)}>{cell}</td>))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Page({ report }: { report: Report }): VNode {
  const { title, sections, verdicts, notes } = outlineOf(report);
  const { plots, findings } = report;
  const engines = plots?.survey.engines ?? [];
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>Understudy: {title}</title>
        <style dangerouslySetInnerHTML={{ __html: style }} />
      </head>
      <body>
        <main>
          <h1>Understudy: {title}</h1>
          {verdicts.map(({ title: verdict, state, reasons }, index) => (
            <Card title={verdict} aside={<Badge tone={toneOf(state)}>{state}</Badge>}>
              <Sentences texts={reasons} />
              <Gates gates={report.verdicts[index]!.gates} />
            </Card>
          ))}
          <Card title="Findings">
            <Findings findings={findings} />
          </Card>
          {engines.length > 0 && (
            <Card title="Engines" note="Worst first. Figures are means over sessions.">
              <Engines engines={engines} findings={findings} />
            </Card>
          )}
          {plots && <Latency plots={plots} measure="response" />}
          {sections.map((section) => (
            <Card title={section.title}>
              <Figures {...section} />
              <Sentences texts={section.facts.map((fact) => `${fact.title}: ${fact.texts.join("; ")}`)} />
            </Card>
          ))}
          {notes.map((note) => (
            <p class="muted">{note}</p>
          ))}
        </main>
      </body>
    </html>
  );
}

export function formatHtml(report: Report): string {
  return `<!doctype html>\n${renderToString(<Page report={report} />)}\n`;
}
