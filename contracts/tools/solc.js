#!/usr/bin/env node
// Gives solc-js the two command lines that forge and Slither use, so that one pinned
// package compiles the same bytes on every platform.
"use strict";

const { readFileSync } = require("node:fs");
const { text } = require("node:stream/consumers");

function readImport(path) {
  try {
    return { contents: readFileSync(path, "utf8") };
  } catch (error) {
    return { error: error.message };
  }
}

async function main(args) {
  if (args.includes("--version")) {
    console.log("solc, the solidity compiler commandline interface");
    console.log(`Version: ${require("solc").version()}`);
  } else if (args.includes("--standard-json")) {
    const request = await text(process.stdin);
    process.stdout.write(require("solc").compile(request, { import: readImport }));
  } else {
    console.error("This solc supports only --version and --standard-json.");
    process.exitCode = 2;
  }
}

main(process.argv.slice(2));
