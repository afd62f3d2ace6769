#!/usr/bin/env node
import { Command } from 'commander';
import { addKestrelCommand } from './commands/kestrel.ts';

const program = new Command('ackord');
addKestrelCommand(program);
await program.parseAsync();
