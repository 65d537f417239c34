// Appends to recordings without ever making a media loop wait. It does one thing to the disk at a time, so a disk that
// hangs holds one thread of the pool that also resolves the primary's name.
import { constants } from "node:fs";
import { appendFile, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { Lane } from "../store/lane.ts";
import { unlessMissing } from "./folder.ts";

/** Without `O_CREAT`, so that a recording that was erased stays erased. */
const APPEND_ONLY = constants.O_WRONLY | constants.O_APPEND;

export class Disk {
  /** Text that has not been written yet, over all files. */
  queuedBytes = 0;
  readonly lane = new Lane();
  readonly failed: (error: unknown) => void;

  constructor(failed: (error: unknown) => void) {
    this.failed = failed;
  }
}

export class GrowingFile {
  /** Nothing more will be written: the file was erased, or a write failed. */
  dead = false;
  readonly #disk: Disk;
  readonly #path: string;
  #text = "";
  #created = false;
  #waiting = false;

  constructor(disk: Disk, path: string) {
    this.#disk = disk;
    this.#path = path;
  }

  add(text: string): void {
    if (this.dead) return;
    this.#text += text;
    this.#disk.queuedBytes += text.length;
  }

  /** Begins to write what was added. */
  flush(): void {
    if (this.#waiting || this.#text === "") return;
    this.#waiting = true;
    this.#later(() => this.#write());
  }

  erase(): void {
    this.#die();
    this.#later(() => rm(this.#path, { force: true }));
  }

  #later(task: () => Promise<void>): void {
    this.#disk.lane.run(task).catch((error: unknown) => {
      this.#die();
      this.#disk.failed(error);
    });
  }

  #die(): void {
    this.dead = true;
    this.#disk.queuedBytes -= this.#text.length;
    this.#text = "";
  }

  async #write(): Promise<void> {
    const text = this.#text;
    this.#text = "";
    this.#waiting = false;
    if (this.dead) return;
    try {
      await (this.#created ? this.#append(text) : this.#create(text));
    } finally {
      this.#disk.queuedBytes -= text.length;
    }
  }

  async #create(text: string): Promise<void> {
    this.#created = true;
    await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
    await writeFile(this.#path, text, { flag: "wx", mode: 0o600 });
  }

  async #append(text: string): Promise<void> {
    await appendFile(this.#path, text, { flag: APPEND_ONLY }).catch((error) => unlessMissing(error) ?? this.#die());
  }
}
