import { test } from '@jest/globals';
import { cleanUp } from '#test/cleanup';
import { describeInOwnNetwork } from '#test/network-suite';
import { followTutorial } from '#test/tutorial';

// The tutorials use the services' default ports, so they need a network to themselves.
describeInOwnNetwork(['curl'], 'the tutorials', () => {
  test.each([
    'tutorial-first-port.md',
    'tutorial-first-hold.md',
    'tutorial-first-join.md',
    'tutorial-one-scrape.md',
  ])(
    'the commands of %s print what it shows',
    // The next tutorial needs the same ports.
    (page) => followTutorial(page, { tools: ['curl'] }).finally(cleanUp),
  );
});
