import { afterAll } from '@jest/globals';
import { cleanUp } from './cleanup.js';

afterAll(cleanUp);
