// Types for the checker alone. This file is not served.

/** What an element can hold. A string is always text, and the empty values are passed over. */
type Content = Node | string | false | null | undefined | Content[];

/** The oldest checker that we use does not know it. */
declare namespace Intl {
  function supportedValuesOf(key: "timeZone"): string[];
}

/** One stay on a page. `signal` fires when it is left. */
interface Visit {
  query: URLSearchParams;
  signal: AbortSignal;
  me: Api.Me;
}

/** Readings that a person has pointed out: those from `first` through `last`, as they would be typed. */
interface Chosen {
  first: string;
  last?: string;
  replicate?: number;
}

/** The parts of the API's answers that the console reads. `/openapi.json` has them whole. */
declare namespace Api {
  interface Me {
    station?: string;
    grants: string[];
    device: string;
    version: string;
  }
  interface Problem {
    status: number;
    code: string;
    detail: string;
  }

  type Status = "applied" | "unchanged" | "refused";
  interface Span {
    from: string;
    to: string;
  }
  interface Counts {
    new: number;
    changed: number;
    withdrawn: number;
    unchanged: number;
    retained: number;
  }
  interface Verdict extends Counts {
    status: Status;
    window?: Span | null;
    reasons?: string[];
    approve?: string;
  }
  interface Pass extends Omit<Verdict, "status"> {
    status: Status | "rejected";
    pass: number;
    at: string;
    label?: string;
    cause: string;
    author?: string;
    takes_back?: number[];
  }
  interface Source {
    name: string;
    last_new_at?: string;
    derivation?: { from?: string; formula?: string; every?: string; stat?: string; zone?: string };
    settings?: { options?: { zone?: string } };
    applied?: Pass;
    refused?: Pass;
    refusals?: number[];
    withheld?: boolean;
  }
  interface Unreadable {
    source: string;
    file: string;
    error: string;
  }
  interface Health {
    source: string;
    last_attempt?: string;
    next_poll?: string;
    troubles: { kind: string; message: string }[];
    unreadable?: Unreadable[];
  }
  interface Series {
    name: string;
    readings: number;
    first?: string;
    last?: string;
    unit?: string;
    description?: string;
    latitude?: number;
    longitude?: number;
    tags?: string[];
    min?: number;
    max?: number;
    withheld?: boolean;
  }
  interface Point {
    time: string;
    value: number;
    qualifier?: string;
  }
  interface Reading extends Point {
    replicate?: number;
  }
  interface Version extends Reading {
    pass: number;
    superseded_by?: number;
  }
  interface Difference {
    change: "new" | "changed" | "withdrawn";
    old?: Reading;
    new?: Reading;
  }
  interface SeriesReport extends Counts {
    name: string;
    touched?: Span;
    differences?: Difference[];
  }
  interface Finding {
    topic: string;
    choice: string;
    reason: string;
  }
  interface Report extends Verdict {
    source: string;
    pass?: number | null;
    series: SeriesReport[];
    warnings: string[];
    findings?: Finding[];
    dry_run?: boolean;
    preview?: string;
    withheld?: false;
  }
  /** The answer to a token that may send a source's files, and may not read it. */
  interface Receipt {
    status: "accepted" | "refused";
    source: string;
    warnings: string[];
    reasons?: string[];
    withheld: true;
  }
  interface Mark {
    time: string;
    /** One that is only proposed has none. */
    pass?: number;
    old: number;
    new?: number;
    old_qualifier?: string;
    new_qualifier?: string;
  }
  interface Chart {
    readings: number;
    revisions: number;
    points: Point[];
    marks: Mark[];
    gaps: Span[];
  }
  interface Correction {
    series: string;
    span: Span;
    reason: string;
    withdraw?: boolean;
    value?: number;
    scale?: number;
    offset?: number;
    offset_end?: number;
    qualifier?: string;
  }
  interface CorrectionRecord {
    id: string;
    correction: Correction;
    author?: string;
    at: string;
    pass: number;
    dropped_by?: number;
    contested: number;
  }
  interface Conflict {
    id: string;
    table: string;
    scope: string;
    author?: string;
    made_at_ms: number;
    rows: { key: string; was: string | null; replica: string | null; store: string | null }[];
    row_count: number;
    last_key: string;
  }
  /** Of a route, in `/openapi.json`. */
  interface Parameter {
    name: string;
    in: string;
    description?: string;
    schema: { type: unknown };
  }

  interface Event {
    offset: number;
    key?: string;
    payload: unknown;
    created_at: number;
  }
  interface Stream {
    name: string;
    events: number;
    first?: number;
    last: number;
    floor: number;
  }
  interface Consumer {
    name: string;
    pattern: string;
    cursor: { offset: number };
    pinned: boolean;
    lag: number;
    missed: number;
  }

  interface Depth {
    ready: number;
    delayed: number;
    in_flight: number;
    dead: number;
    blocked: number;
    is_paused: boolean;
  }
  interface Feed extends Depth {
    name: string;
  }
  interface Unit {
    id: string;
    body?: string;
    body_base64?: string;
    key?: string;
  }
  interface UnitInfo {
    number: number;
    unit: Unit;
    attempts: number;
  }
  interface DeadLetter {
    number: number;
    unit: Unit;
    reason: string;
    attempts: number;
    buried_at: string;
  }
  interface Rule {
    name: string;
    action: "hold" | { divert: string };
    subject?: string;
    key?: string;
    min_size?: number;
    max_size?: number;
  }
  interface Route {
    name: string;
    pattern: string;
    feed: string;
    rules: Rule[];
    schedule?: { cron: string; zone: string };
  }
  interface RouteStatus {
    route: Route;
    lag: number;
    missed: number;
    consumer: string;
    next_tick?: string;
  }
  interface Held {
    route: string;
    offset: number;
    id: string;
    rule: string;
    reason?: string;
    feed: string;
    size: number;
  }

  interface TapMessage {
    id: string;
    subject: string;
    size: number;
    outcome: string;
    t: number;
    from: string;
    from_station?: string;
    to_stations?: string[];
    hops: { node: string; at_us: number }[];
    reply_to?: string;
    held: boolean;
    diverted?: string;
  }
  interface TapBatch {
    messages: TapMessage[];
    one_in: number;
    sampled_out: number;
    dropped: number;
  }
}

interface JSON {
  rawJSON(text: string): unknown;
}
