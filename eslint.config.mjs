import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['.venv', '.venvs', '.tools', 'dist'] },
  js.configs.recommended,
  { files: ['**/*.mjs', '**/*.cjs'], languageOptions: { globals: globals.node } },
  {
    files: ['src/a2atap/web/**/*.js'],
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: 'error', 'prefer-const': 'error' },
  },
  {
    // The page's files are joined into one script, so they share their top-level names. tsc checks those.
    files: ['src/a2atap/ui/**/*.js'],
    languageOptions: { sourceType: 'script' },
    rules: { 'no-undef': 'off', 'no-unused-vars': ['error', { vars: 'local' }] },
  },
];
