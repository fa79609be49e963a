import js from '@eslint/js';
import globals from 'globals';

const NOT_JOINABLE = [
  'ImportDefaultSpecifier, ImportNamespaceSpecifier, ImportExpression, MetaProperty[meta.name="import"]',
  'ExportDefaultDeclaration, ExportAllDeclaration, ExportSpecifier',
  'ExportNamedDeclaration > VariableDeclaration:matches([kind!="const"], [declarations.length>1])',
  ':matches(AwaitExpression, ForOfStatement[await=true]):not(:function *)',
];

export default [
  { ignores: ['.venv', '.venvs', '.tools', 'dist'] },
  js.configs.recommended,
  { files: ['**/*.mjs', '**/*.cjs'], languageOptions: { globals: globals.node } },
  {
    files: ['src/a2atap/web/**/*.js'],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-restricted-syntax': [
        'error',
        ...NOT_JOINABLE.map((selector) => ({ selector, message: 'web/bundle.py cannot join this into one script.' })),
      ],
    },
  },
];
