"""The capture in other tools' formats."""
