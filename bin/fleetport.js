#!/usr/bin/env node
import '../dist/libs/cli/src/main.js';
