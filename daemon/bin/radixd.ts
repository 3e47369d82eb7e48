#!/usr/bin/env node
import { main } from '../radixd/main.ts';

void main(process.argv.slice(2));
