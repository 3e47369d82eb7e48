#!/usr/bin/env node
import { main } from '../ctl/main.ts';

void main(process.argv.slice(2));
