"""The objects that users hold: rankings, splits, trees and selections."""
