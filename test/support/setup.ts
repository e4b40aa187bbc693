import { trackCurrentTest } from './current-test.js';

trackCurrentTest();
