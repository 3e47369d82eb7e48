// The files of --app, -configfile and --tune, whose lines are pieces of a command line.
import { splitWords } from '../agents/shared/shell-words.ts';
import { LaunchError, within } from '../errors.ts';
import { readTextFile } from '../hosts/text-file.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { withLaunchErrors } from '../options/values.ts';

/** The first choice takes what is quoted, so that a `#` inside it begins no comment. */
const QUOTED_OR_COMMENT = /('[^']*'|"(?:[^"\\]|\\.)*"|\\.)|(?:^|\s)#.*/gs;

/**
 * Calls `visit` with the words of each line that has any. They are quoted as in a shell, and nothing is expanded. An
 * error gains the file and line number. `kind` names the file, as in "app file".
 */
export function forEachWordLine(path: string, kind: string, visit: (words: string[]) => void): void {
  const { maxWordFileLines, maxTextLineLength } = LAUNCHER_LIMITS;
  const lines = readTextFile(path, kind)
    .trimEnd()
    .split(/\r\n?|\n/, maxWordFileLines + 1);
  if (lines.length > maxWordFileLines)
    throw new LaunchError(`${path} has more than ${maxWordFileLines} lines`);
  for (const [index, line] of lines.entries()) {
    within(`${path}:${index + 1}`, () => {
      if (line.length > maxTextLineLength)
        throw new LaunchError(`this line is longer than ${maxTextLineLength} characters`);
      const words = splitWords(line.replace(QUOTED_OR_COMMENT, '$1'));
      if (words.length > 0) withLaunchErrors(() => visit(words));
    });
  }
}
